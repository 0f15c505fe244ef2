package simlane

import (
	"errors"
	"io"

	"github.com/tagwire/tagwire/tl"
)

var errCut = errors.New("the simulated link was cut")

// events appends what can happen next at this end.
func (l *link) events(to []func()) []func() {
	if l.choked {
		to = append(to, l.unchoke)
	}
	switch from := l.peer; {
	case len(from.wire) > 0:
		if len(l.inbox) <= l.network.config.Window || from.wire[0].arrived > 0 {
			to = append(to, l.arrive)
		}
	case (from.closed || l.cut) && l.end == nil && !l.closed:
		to = append(to, l.hangUp)
	}
	return to
}

func (l *link) transferEvents(to []func()) []func() {
	for _, t := range l.transfers {
		if !t.over {
			to = append(to, func() { l.advance(t) })
		}
	}
	return to
}

func (l *link) unchoke() {
	l.choked = false
	l.offerRoom()
}

// arrive brings in the peer's oldest frame, or some more of it.
func (l *link) arrive() {
	if l.fails() {
		return
	}
	from := l.peer
	f := from.wire[0]
	if !l.closed && f.arrived == 0 {
		l.inbox = append(l.inbox, f)
	}
	n := len(f.body) - f.arrived
	if n > 1 && l.network.rand.IntN(3) == 0 {
		n = 1 + l.network.rand.IntN(n-1)
	}
	l.note("arrive", f.header, n)
	f.arrived += n
	l.news = true
	if f.arrived == len(f.body) {
		// Room is news of its own, so that a step wakes only one worker.
		from.wire, from.choked = from.wire[1:], from.choked || len(from.wire) >= l.network.config.Window
	}
	l.wake()
}

func (l *link) hangUp() {
	l.end = io.EOF
	if l.cut {
		l.end = errCut
	}
	l.note("end", tl.Header{}, 0)
	l.wake()
}

func (l *link) sever() {
	for _, end := range append(l.owner.all(), l.owner.peer.all()...) {
		end.note("cut", tl.Header{}, 0)
		end.cut, end.wire = true, nil
	}
}

func (l *link) offerRoom() {
	if l.wantsRoom && l.hasRoom() {
		l.wake()
	}
}

func (l *link) wake() {
	if l.armed {
		l.armed = false
		l.receiver.Wake()
	}
}
