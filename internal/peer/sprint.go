package peer

import (
	"github.com/tagwire/tagwire/internal/race"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
)

// A peeker is a link whose next frame can be looked at where it lies, as in a ring.
type peeker interface {
	Peek() (h tl.Header, body []byte, ok bool)
	// Drop consumes the frame that Peek has just returned.
	Drop()
}

// This file has the short cuts for a caller that would block. If no receive or message
// is queued and one peer is busy, they watch that peer's link for a moment. If its next
// frame is the message that is wanted, they take that. Otherwise they do nothing, and
// report false. That halves the instructions between a message's arrival and the answer.

// sprintPeeks is about two microseconds' worth: a round trip between distant cores.
const sprintPeeks = 512

// RecvNow is the short cut for a receive into buf.
func (h *Hub) RecvNow(buf []byte, sel tagmatch.Selector) (request.Status, bool) {
	c := h.sprinter()
	if c == nil {
		return request.Status{}, false
	}
	for range sprintPeeks {
		header, body, ok := c.peeker.Peek()
		if !ok {
			continue
		}
		if !c.paidFor(header, body) || !sel.Matches(c.peer, header.W1) || len(body) > len(buf) {
			break
		}
		race.Sync()
		copyBody(buf, body)
		c.Drop(len(body))
		return request.Status{Source: c.peer, Tag: header.W1, Len: len(body)}, true
	}
	return request.Status{}, false
}

// Peek is the short cut for a message from this peer with just this tag, stamp and size.
// It returns the bytes where they lie. Drop must follow, before any other call.
func (c *Conn) Peek(tag uint64, stamp wire.Stamp, size int) ([]byte, bool) {
	if c.hub.sprinter() != c {
		return nil, false
	}
	for range sprintPeeks {
		header, body, ok := c.peeker.Peek()
		if !ok {
			continue
		}
		if header != wire.EagerHeader(tag, stamp) || len(body) != size || !c.paidFor(header, body) {
			break
		}
		race.Sync()
		return body, true
	}
	return nil, false
}

// sprinter returns the connection that may be watched, or nil.
func (h *Hub) sprinter() *Conn {
	// The engine is asked second, because a receive that finds its message queued never polls.
	if h.posted.Len() > 0 || h.unexpected.Len() > 0 || h.closed {
		return nil
	}
	if s, _ := h.Sprinter().(*source); s != nil && s.peeker != nil && !s.work {
		return (*Conn)(s)
	}
	return nil
}

// paidFor reports whether a frame is an eager message for which the peer had credit.
func (c *Conn) paidFor(h tl.Header, body []byte) bool {
	return wire.KindOf(h) == wire.Eager && wire.Cost(len(body)) <= c.credit.given
}

// Drop consumes the message of size bytes that has been peeked at. Credit that falls due
// goes with the next poll, and until then there are no more short cuts.
func (c *Conn) Drop(size int) {
	cost := wire.Cost(size)
	c.peeker.Drop()
	c.liveness.heard = true
	c.credit.given -= cost
	c.hub.budget.refund(cost)
	if c.credit.given < c.credit.window/2 {
		c.topUp()
	}
}
