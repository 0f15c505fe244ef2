package simlane

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tagwire/tagwire/tl"
)

// faultOdds is the odds against each of a link's injected faults.
const faultOdds = 6

type frame struct {
	header  tl.Header
	body    []byte
	arrived int // bytes of the body that have reached the receiver's end
	placed  int // and that it has written through Place
	way     way
}

// A way is how a frame is handed to the receiver.
type way uint8

const (
	undecided way = iota
	delivering
	placing
	dropping
)

type entry struct {
	what   string
	header tl.Header
	bytes  int
}

// A link is one end. A frame passes from held to wire, and then to the peer's inbox;
// it is in both while it has partly arrived.
type link struct {
	network  *Network
	lane     string
	index    int
	peer     *link
	streams  []*link // for its bulk frames
	owner    *link   // the end that it is a stream of, or itself
	rand     *rand.Rand
	receiver tl.Receiver

	held, wire, inbox []*frame
	exposures         []exposure
	transfers         []*transfer
	trace             []entry

	choked      bool // it takes nothing until a Step says so
	stalled     bool // the last Flush reported false
	wantsRoom   bool
	news, armed bool
	cut, closed bool
	end         error // what Poll reports once the inbox has no whole frame
}

func (l *link) String() string {
	name := fmt.Sprintf("link %d, end %d", l.index/2, l.index%2)
	if l.owner != l {
		name += fmt.Sprint(", stream ", slices.Index(l.owner.streams, l))
	}
	return name
}

func (l *link) note(what string, h tl.Header, n int) { l.trace = append(l.trace, entry{what, h, n}) }

func (l *link) Start(r tl.Receiver) { l.receiver = r }

func (l *link) hasRoom() bool {
	return !l.cut && !l.choked && len(l.wire) < l.network.config.Window
}

// fails counts an operation, and cuts the link if it is the one to fail.
func (l *link) fails() bool {
	if l.failsNow() {
		l.sever()
	}
	return l.cut
}

func (l *link) Send(h tl.Header, body []byte) bool {
	l.network.mu.Lock()
	defer l.network.unlock()
	if len(body) > l.network.maxBody(l.owner.lane) {
		l.violation("sent a body that is too long")
	}
	l.wantsRoom = l.stalled || !l.hasRoom() || len(l.held) >= l.network.config.Window
	if l.wantsRoom {
		return false
	}
	if l.rand.IntN(faultOdds) == 0 || l.fails() {
		// Room may come at once, as it does when a reader is at work on another core.
		l.wantsRoom, l.choked = true, l.rand.IntN(2) == 0
		l.note("refuse", h, len(body))
		return false
	}
	l.note("send", h, len(body))
	if f := (&frame{header: h, body: bytes.Clone(body)}); l.network.config.Flusher {
		l.held = append(l.held, f)
	} else {
		l.wire = append(l.wire, f)
	}
	return true
}

// A flusher is a link that holds frames back.
type flusher struct{ *link }

func (l flusher) Flush() bool {
	l.network.mu.Lock()
	defer l.network.unlock()
	if count := len(l.held); count > 0 && l.hasRoom() && !l.fails() {
		l.choked = l.rand.IntN(faultOdds) == 0
		if l.choked {
			count = l.rand.IntN(count)
		}
		l.note("flush", tl.Header{W0: uint64(count)}, 0)
		l.wire, l.held = append(l.wire, l.held[:count]...), l.held[count:]
	}
	l.stalled = len(l.held) > 0
	l.wantsRoom = l.wantsRoom || l.stalled
	return !l.stalled
}

func (l *link) Poll() (progressed bool, err error) {
	l.network.mu.Lock()
	defer l.network.unlock()
	l.armed = false
	for more := true; l.news && more && len(l.inbox) > 0; progressed = true {
		f := *l.inbox[0]
		l.network.mu.Unlock() // the receiver may call Revoke
		more = l.handOver(&f)
		l.network.mu.Lock()
		first := l.inbox[0]
		first.way, first.placed = f.way, f.placed
		if f.arrived == len(f.body) {
			l.inbox = l.inbox[1:]
		} else if first.arrived == f.arrived {
			l.news = false
		}
	}
	l.news = l.news && len(l.inbox) > 0
	if l.news {
		return progressed, nil
	}
	return progressed, l.end
}

// handOver gives the receiver what has arrived of f, and reports whether to go on.
func (l *link) handOver(f *frame) (more bool) {
	size := len(f.body)
	if f.way == placing || f.way == undecided && f.arrived < size {
		switch room := l.receiver.Place(f.header, size); {
		case room != nil:
			copy(room[f.placed:], f.body[f.placed:f.arrived])
			f.way, f.placed = placing, f.arrived
		case f.way == placing:
			f.way = dropping
		default:
			f.way = delivering
		}
	}
	switch {
	case f.arrived < size:
		return false
	case f.way == placing:
		l.receiver.Placed(f.header, size)
	case f.way != dropping:
		defer clear(f.body) // a receiver must not keep it
		return l.receiver.Deliver(f.header, f.body)
	}
	return true
}

func (l *link) Arm() bool {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.wantsRoom && l.hasRoom() {
		l.wantsRoom = false
		return false
	}
	l.armed = !l.news && l.end == nil && !slices.ContainsFunc(l.transfers, isOver)
	return l.armed
}

func (l *link) Close() error {
	if l.owner == l {
		l.network.delay() // its transfers, and the peer's, go on meanwhile
	}
	l.network.mu.Lock()
	defer l.network.unlock()
	l.note("close", tl.Header{}, 0)
	l.closed, l.armed, l.held, l.inbox, l.transfers = true, false, nil, nil, nil
	for i := range l.exposures {
		l.exposures[i].endRevoke(nil) // the caller may be the one that steps the network
	}
	return nil
}
