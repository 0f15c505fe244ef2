package core

import (
	"fmt"

	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// A sender that has been refused credit announces its short messages, and each would then cost
// its receive a round trip. So as receives free the budget, the receiver prefetches: it grants
// the oldest of those announcements before anything has matched them, and holds their bytes as
// it holds an eager message's. A message keeps its place in the unexpected queue throughout.

const (
	// prefetchBatch is the most messages that one receive prefetches. It bounds the work of that
	// receive, and how fast one peer can take the budget that others have freed.
	prefetchBatch = 64
	// Prefetching waits until a whole batch fits, or until one part in prefetchShare of the budget is
	// free. Otherwise each grant would go alone, and on some lanes cost a system call.
	prefetchShare = 16
)

// lacksCredit reports whether a send is announced only for lack of credit, and may be prefetched.
func (s *send) lacksCredit() bool {
	size := s.buf.Len()
	return !s.sync && s.device == nil && size > 0 && s.session.policy.Eager(size) && !s.isActive()
}

func (m *message) joinPrefetchable() {
	if m.node == nil {
		m.node = &node[message]{item: m}
	}
	m.session.in.prefetchable.push(m.node)
}

func (m *message) leavePrefetchable() {
	if m.node != nil {
		m.node.leave()
	}
}

// prefetch grants the oldest unmatched short announcements, as far as the budget allows.
func (sess *Session) prefetch() {
	in, b := &sess.in, &sess.worker.budget
	for granted := 0; granted < prefetchBatch && !in.prefetchable.empty(); granted++ {
		m := in.prefetchable.first()
		cost := wire.Cost(m.size)
		if cost > b.free || granted == 0 && b.free < min(prefetchBatch*cost, b.total/prefetchShare) {
			return
		}
		b.free -= cost
		m.leavePrefetchable()
		m.cost, m.prefetching = cost, true
		sess.post(wire.Header(wire.Grant, m.number, 0, uint64(m.size)))
	}
}

// prefetching returns the message that a piece is for, if that is being prefetched.
func (sess *Session) prefetching(h tl.Header) *message {
	if m := sess.in.announced.Get(wire.Transfer(h), 0); m != nil && m.prefetching {
		return m
	}
	return nil
}

// onPrefetched takes the bytes of a message that was being prefetched.
func (m *message) onPrefetched(offset int, body []byte) error {
	if offset != 0 || len(body) != m.size {
		return fmt.Errorf("%d bytes at offset %d are not the whole of a short message of %d bytes", len(body), offset, m.size)
	}
	m.session.traffic.received(m.size)
	if m.session.recovery != nil {
		m.session.post(m.confirmation())
	}
	m.prefetching = false
	m.removeAnnouncement()
	r := m.receive
	if r == nil {
		if room := 1 << wire.SizeClass(m.size); cap(m.data) != room {
			m.data = make([]byte, 0, room)
		}
		m.data = append(m.data[:0], body...)
		return nil
	}
	r.msg = nil
	r.inScope.leave()
	if r.device == nil { // a receive on a device may still have to wait for its stream
		r.endGrace()
	}
	r.fill(m.status(), body)
	r.worker.release(m)
	return nil
}
