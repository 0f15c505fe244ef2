package heaplink

import (
	"sync/atomic"
	"time"

	"github.com/tagwire/tagwire/internal/link/ring"
	"github.com/tagwire/tagwire/tl"
)

// bulkSize is each direction's room for long bodies. It can be small, because
// large messages are copied one-sided.
const bulkSize = 64 << 10

// A link is one side of a pair. Its peer's goroutine uses only wake, HangUp and
// the exposures.
type link struct {
	ring.Port
	peer      *link
	receiver  atomic.Pointer[tl.Receiver] // nil until Start
	exposures exposures
	staging   []byte // for copies with no contiguous side; made on first use

	// A pair is allocated side by side and used from two cores.
	_ [128]byte
}

// Pair returns two links, each of which leads to the other.
func Pair() (dialer, acceptor tl.Link) {
	a, b := new(link), new(link)
	forth, back := ring.New(bulkSize), ring.New(bulkSize)
	a.join(b, forth, back)
	b.join(a, back, forth)
	return a, b
}

// Loop returns a link whose frames arrive at its own receiver and whose keys name
// its own exposed buffers. A worker reaches itself by one.
func Loop() tl.Link {
	l, r := new(link), ring.New(bulkSize)
	l.join(l, r, r)
	return l
}

func (l *link) join(peer *link, out, in *ring.Ring) {
	l.peer = peer
	l.Init(out, in, peer.wake)
}

func (l *link) Start(r tl.Receiver) {
	l.Port.Start(r)
	l.receiver.Store(&r)
}

// wake signals the link's receiver. A link that has not started needs no signal,
// as it has yet to call Arm, which will find whatever has happened.
func (l *link) wake() {
	if r := l.receiver.Load(); r != nil {
		(*r).Wake()
	}
}

func (l *link) Close() error {
	l.exposures.close()
	l.Detach()
	l.peer.HangUp()
	l.peer.wake()
	return nil
}

// Costs describes every link.
func Costs() tl.Costs {
	return tl.Costs{
		Latency:           200 * time.Nanosecond,
		Bandwidth:         20e9,
		MaxBody:           ring.MaxBody(bulkSize),
		OneSidedBandwidth: 40e9,
		OneSidedSetup:     50 * time.Nanosecond,
		OneSidedCopies:    true,
	}
}
