package peer

import (
	"github.com/tagwire/tagwire/internal/progress"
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

// RecvNow is a short cut for a blocking receive. If no receive or message is queued and
// one peer is busy, it watches that peer's link for a moment. If the next frame is a
// message that fits, it takes that. Otherwise it does nothing, and reports false.
//
// It halves the instructions between a message's arrival and the caller's answer.
func (h *Hub) RecvNow(buf []byte, sel tagmatch.Selector) (request.Status, bool) {
	// Sprinter comes second, because a receive that finds its message queued never polls.
	if h.posted.Len() > 0 || h.unexpected.Len() > 0 || h.closed {
		return request.Status{}, false
	}
	s, _ := h.Sprinter().(*source)
	if s == nil || s.peeker == nil || s.work {
		return request.Status{}, false
	}
	c := (*Conn)(s)
	for range progress.SprintPolls {
		header, body, ok := c.peeker.Peek()
		if !ok {
			continue
		}
		cost := wire.Cost(len(body))
		if wire.KindOf(header) != wire.Eager || !sel.Matches(c.peer, header.W1) || len(body) > len(buf) || cost > c.credit.given {
			break
		}
		race.Sync()
		copyBody(buf, body)
		c.peeker.Drop()
		c.liveness.heard = true
		c.credit.given -= cost
		h.budget.refund(cost)
		if c.credit.given < c.credit.window/2 {
			if c.topUp(); c.work {
				c.pump()
			}
		}
		return request.Status{Source: c.peer, Tag: header.W1, Len: len(body)}, true
	}
	return request.Status{}, false
}
