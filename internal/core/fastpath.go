package core

import (
	"github.com/tagwire/tagwire/internal/link/ring"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/sys/memcopy"
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// This file has the fast path of a receive on a link that is a ring in memory. It looks at
// the next frame where it lies, and takes it if it is just the message that is wanted.
// Otherwise it leaves the frame to Deliver. No receive is posted, which halves the
// instructions between a message's arrival and the answer.

// maxPeeks is about two microseconds' worth: a round trip between distant cores.
const maxPeeks = 1024

// TryRecv completes a receive if its message is the next frame to arrive, and comes within
// a moment. It works while the scope's queues are empty and only one peer is busy.
func (s *Scope) TryRecv(r *Receive) (request.Status, bool) {
	c := s.onlyBusyConn()
	room, contiguous := r.Buffer.Bytes()
	if c == nil || !contiguous {
		return request.Status{}, false
	}
	h, body := c.watch()
	if h == nil || h.W0 != wire.EagerHeader(s.id, 0, 0).W0 || !r.Selector.Matches(c.peer, h.W1) ||
		len(body) > r.capacity() || !immediatesAgree(h.W2, r.Immediate) {
		return request.Status{}, false
	}
	status := request.Status{Source: c.peer, Tag: h.W1, Len: len(body), Immediate: h.W2}
	if r.Consume == nil {
		copyBody(room, body)
	} else if len(body) > 0 {
		r.Consume(0, body)
	}
	c.drop(len(body))
	return status, true
}

// onlyBusyConn returns the connection whose ring may be watched, or nil.
func (s *Scope) onlyBusyConn() *Session {
	// The engine is asked second, because a receive that finds its message queued never polls.
	if s.posted.Len() > 0 || s.unexpected.Len() > 0 || s.refusal != nil || s.worker.closed {
		return nil
	}
	if c, _ := s.worker.SoleSource().(*source); c != nil && c.port != nil && !c.work {
		return (*Session)(c)
	}
	return nil
}

// watch waits a moment for the next frame. It returns nil if none comes, or if the peer has
// no credit for one of that length.
func (c *Session) watch() (*tl.Header, []byte) {
	expected := c.port.Expected()
	for range c.worker.SpinLimit(maxPeeks) {
		if expected != nil {
			memcopy.Prefetch(expected)
		}
		h, body := c.port.PeekShort()
		if h == nil {
			h, body = c.port.PeekLong()
		}
		if h == nil {
			continue
		}
		if wire.Cost(len(body)) > c.credit.given {
			break
		}
		race.Sync()
		return h, body
	}
	return nil, nil
}

// drop consumes the message that watch returned. If the sender is then owed credit, the
// next Poll sends it; the fast path stays off until then.
func (c *Session) drop(size int) {
	if size <= ring.MaxShort {
		c.port.DropShort()
	} else {
		c.port.DropLong()
	}
	c.port.GiveBack()
	c.liveness.heard = true
	c.worker.budget.refund(c.tookEager(size))
	c.considerTopUp()
}
