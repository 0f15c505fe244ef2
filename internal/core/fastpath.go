package core

import (
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/internal/wire"
)

// This file has the fast path of a receive on a link that is a [tl.Peeker]. It looks at
// the next frame where it lies, and takes it if it is just the message that is wanted.
// Otherwise it leaves the frame to Deliver. No receive is posted, which halves the
// instructions between a message's arrival and the answer.

// maxPeeks is about two microseconds' worth: a round trip between distant cores.
const maxPeeks = 1024

// TryRecv completes a receive if its message is the next frame to arrive, and comes within
// a moment. It works while only one peer is busy, and nothing in the scope's queues comes first.
func (s *Scope) TryRecv(r *Receive) (request.Status, bool) {
	room, contiguous := r.Buffer.Bytes()
	// The engine is asked last, because a receive that finds its message queued never polls.
	if !contiguous || r.misusesLen() || s.refusal != nil || s.worker.closed || s.unexpected.Has(r.Selector) {
		return request.Status{}, false
	}
	p, _ := s.worker.SoleSource().(*path)
	if p == nil || p.Peeker == nil || p.rail != nil || p.session.work {
		return request.Status{}, false
	}
	sess, peeker := p.session, p.Peeker
	h, body := peeker.Peek(sess.worker.SpinLimit(maxPeeks))
	cost := wire.Cost(len(body))
	race.Sync()
	if h == nil || h.W0 != s.eagerWord || !r.Selector.Matches(sess.peer, h.W1) ||
		len(body) > r.capacity() || !immediatesAgree(h.W2, r.Immediate) || cost > sess.credit.given ||
		s.posted.Has(sess.peer, h.W1) {
		return request.Status{}, false
	}
	status := sess.eagerStatus(*h, body)
	if r.Consume == nil {
		copyBody(room, body)
	} else if len(body) > 0 {
		consumeFunc(r.Consume).Consume(0, body)
	}
	peeker.Skip(len(body))
	sess.liveness.heard = true
	sess.tookEager(len(body), cost)
	sess.worker.budget.refund(cost)
	// If the sender is now owed credit, the next Poll sends it. The fast path is off until then.
	sess.considerTopUp()
	return status, true
}
