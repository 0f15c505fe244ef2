package ring

import (
	"bytes"
	"testing"

	"go.uber.org/goleak"

	"github.com/tagwire/tagwire/tl"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	testBulk    = 4 << 10
	testMaxBody = testBulk / 4
)

type frame struct {
	header tl.Header
	body   []byte
}

// numbered returns a frame whose every part depends on i.
func numbered(i, length int) frame {
	body := make([]byte, length)
	for j := range body {
		body[j] = byte(i*31 + j + j>>8)
	}
	return frame{tl.Header{W0: uint64(i), W1: ^uint64(i), W2: uint64(length)}, body}
}

// A side is a port and its receiver.
type side struct {
	Port
	bell    chan struct{}
	got     []frame
	deliver func(tl.Header, []byte) bool // takes the place of recording, if set
}

func newPair() (a, b *side) { return newPairOf(testBulk) }

func newPairOf(bulk int) (a, b *side) {
	a, b = &side{bell: make(chan struct{}, 1)}, &side{bell: make(chan struct{}, 1)}
	forth, back := New(bulk), New(bulk)
	a.Init(forth, back, b.Wake)
	b.Init(back, forth, a.Wake)
	a.Start(a)
	b.Start(b)
	return a, b
}

func (s *side) Deliver(h tl.Header, body []byte) bool {
	if s.deliver != nil {
		return s.deliver(h, body)
	}
	s.got = append(s.got, frame{h, bytes.Clone(body)})
	return true
}

func (*side) Place(tl.Header, int) []byte { return nil }
func (*side) Placed(tl.Header, int)       {}

func (s *side) Wake() {
	select {
	case s.bell <- struct{}{}:
	default:
	}
}

// woken reports whether the side has been signalled since the last call.
func (s *side) woken() bool {
	select {
	case <-s.bell:
		return true
	default:
		return false
	}
}

func (s *side) send(f frame) bool { return s.Send(f.header, f.body) }

// fill sends bodies of the given length until one is refused, and counts the rest.
func (s *side) fill(length int) (accepted int) {
	for s.send(numbered(accepted, length)) {
		accepted++
	}
	return accepted
}

// drain polls until that gets nothing done.
func (s *side) drain() error {
	for {
		if progressed, err := s.Poll(); !progressed || err != nil {
			return err
		}
	}
}

// skipTo leaves the ring from a to b as traffic up to position at would have.
func skipTo(a, b *side, at position) {
	a.out.head, a.out.limit, a.out.freed = at, at.slots+slotCount, at.bulk
	b.in.tail, b.in.published = at, at
	b.in.shared.consumed.Store(at.pack())
	for n := at.slots - slotCount; n != at.slots; n++ {
		b.in.shared.slots[n%slotCount].control.Store(uint64(stamp(n)))
	}
}
