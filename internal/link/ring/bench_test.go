package ring

import (
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/tagwire/tagwire/tl"
)

// A spinner is a port whose receiver copies each body out and counts it. Both
// benchmarks spin on two cores.
type spinner struct {
	Port
	tl.Receiver // nil: a port that is never armed calls only Deliver
	received    int
	buf         []byte
	_           [linePair]byte
}

func (s *spinner) Deliver(_ tl.Header, body []byte) bool {
	copy(s.buf, body)
	s.received++
	return true
}

func (s *spinner) send() {
	for !s.Send(tl.Header{}, s.buf) {
		continue
	}
}

func (s *spinner) receive(b *testing.B, total int) {
	for s.received < total {
		if _, err := s.Poll(); err != nil {
			b.Error(err)
			return
		}
	}
}

func runPair(b *testing.B, length int, near, far func(*spinner)) {
	if runtime.GOMAXPROCS(0) < 2 {
		b.Skip("needs two cores")
	}
	x, y := &spinner{buf: make([]byte, length, length+linePair)}, &spinner{buf: make([]byte, length, length+linePair)}
	forth, back := New(256<<10), New(256<<10)
	x.Init(forth, back, nil)
	y.Init(back, forth, nil)
	x.Start(x)
	y.Start(y)
	b.ReportAllocs()
	b.ResetTimer()
	var wg sync.WaitGroup
	wg.Go(func() { far(y) })
	near(x)
	wg.Wait()
}

// One operation is a round trip.
func BenchmarkPingPong(b *testing.B) {
	runPair(b, 8, func(s *spinner) {
		for i := range b.N {
			s.send()
			s.receive(b, i+1)
		}
	}, func(s *spinner) {
		for i := range b.N {
			s.receive(b, i+1)
			s.send()
		}
	})
}

func BenchmarkStream(b *testing.B) {
	for _, length := range []int{8, 1 << 10, 64 << 10} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			b.SetBytes(int64(length))
			runPair(b, length, func(s *spinner) {
				for range b.N {
					s.send()
				}
			}, func(s *spinner) { s.receive(b, b.N) })
		})
	}
}
