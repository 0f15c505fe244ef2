package peer

import (
	"github.com/tagwire/tagwire/internal/memcopy"
	"github.com/tagwire/tagwire/internal/race"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/ring"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// This file has the short cuts for links that are rings in memory. Each looks at the next
// frame where it lies, and takes it if it is just the message that is wanted. Otherwise it
// does nothing, and leaves the frame to Deliver. That halves the instructions between a
// message's arrival and the answer.

const (
	// sprintPeeks is about two microseconds' worth: a round trip between distant cores.
	sprintPeeks = 1024
	// maxBurst bounds the work of one poll.
	maxBurst = 64
)

// RecvNow is the short cut for a blocking receive into buf, whose ElemID is elem. It works
// while nothing is queued and only one peer is busy.
func (h *Hub) RecvNow(buf []byte, elem uint64, sel tagmatch.Selector) (request.Status, bool) {
	c := h.sprinter()
	if c == nil {
		return request.Status{}, false
	}
	header, body := c.watch()
	if wire.KindOf(header) != wire.Eager || !sel.Matches(c.peer, header.W1) || len(body) > len(buf) || !elemsMatch(header.W2, elem) {
		return request.Status{}, false
	}
	copyBody(buf, body)
	c.Drop(len(body))
	return request.Status{Source: c.peer, Tag: header.W1, Len: len(body)}, true
}

// Peek is the short cut for a message from this peer with just this tag, stamp and size.
// It returns the bytes where they lie. Drop must follow, before any other call.
func (c *Conn) Peek(tag uint64, stamp wire.Stamp, size int) ([]byte, bool) {
	if c.hub.sprinter() != c {
		return nil, false
	}
	header, body := c.watch()
	return body, header == wire.EagerHeader(tag, stamp) && len(body) == size
}

// sprinter returns the connection that may be watched, or nil.
func (h *Hub) sprinter() *Conn {
	// The engine is asked second, because a receive that finds its message queued never polls.
	if h.posted.Len() > 0 || h.unexpected.Len() > 0 || h.closed {
		return nil
	}
	if s, _ := h.Sprinter().(*source); s != nil && s.port != nil && !s.work {
		return (*Conn)(s)
	}
	return nil
}

// watch waits a moment for the next frame. It gives the zero header, which is of no kind,
// if none comes or the peer has no credit for one of that length.
func (c *Conn) watch() (tl.Header, []byte) {
	expected := c.port.Expected()
	for range c.hub.Patience(sprintPeeks) {
		if expected != nil {
			memcopy.Prefetch(expected)
		}
		h, body := c.port.PeekShort()
		if h == nil {
			if h, body = c.port.PeekLong(); h == nil {
				continue
			}
		}
		if wire.Cost(len(body)) > c.credit.given {
			break
		}
		race.Sync()
		return *h, body
	}
	return tl.Header{}, nil
}

// Drop consumes the message of size bytes that has been peeked at.
func (c *Conn) Drop(size int) {
	if size <= ring.MaxShort {
		c.port.DropShort()
	} else {
		c.port.DropLong()
	}
	c.traffic.received(size)
	c.dropped(wire.Cost(size))
}

// dropped ends a run of short cuts. Credit that falls due goes with the next poll, and
// until then nothing is watched.
func (c *Conn) dropped(cost int) {
	c.port.GiveBack()
	c.liveness.heard = true
	c.credit.given -= cost
	c.hub.budget.refund(cost)
	if c.credit.given < c.credit.window/2 {
		c.topUp()
	}
}

// takeBurst is the short cut for short messages that come in the order in which their
// receives were posted. It reports whether it took any.
func (c *Conn) takeBurst() bool {
	hub, port, spent := c.hub, c.port, 0
	for limit := min(c.credit.given, maxBurst*wire.Cost(0)) - wire.Cost(ring.MaxShort); spent <= limit; {
		h, body := port.PeekShort()
		oldest := hub.posted.Oldest()
		if h == nil || oldest == nil || wire.KindOf(*h) != wire.Eager {
			break
		}
		race.Sync()
		into, tag := oldest.Value, h.W1
		room, plain := into.room(len(body), h.W2)
		if !plain || !oldest.Selector().Matches(c.peer, tag) ||
			!into.TrySucceed(request.Status{Source: c.peer, Tag: tag, Len: len(body)}) {
			break
		}
		port.DropShort()
		copyBody(room, body)
		into.buf = mem.Buffer{}
		hub.posted.Cancel(oldest)
		c.traffic.received(len(body))
		spent += wire.Cost(len(body))
	}
	if spent == 0 {
		return false
	}
	c.dropped(spent)
	return true
}
