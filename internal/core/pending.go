package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
)

// A Need is what a pending operation waits for. Users see these words, and may rely on them.
type Need string

// The needs.
const (
	NeedsConnection Need = "a connection"
	NeedsRoom       Need = "room at the peer"
	NeedsReceive    Need = "a matching receive"
	NeedsMessage    Need = "a matching message"
	NeedsTransfer   Need = "its transfer"
	NeedsStream     Need = "its GPU stream"
	NeedsAnswer     Need = "the peer's answer"
	NeedsSignal     Need = "a signal"
)

// The kinds of operation, as users see them.
const (
	KindSend    = "send"
	KindReceive = "receive"
	KindProbe   = "probe"
	KindNotify  = "notify"
	KindCall    = "call"
	KindReply   = "reply"
	KindOpen    = "open"
	KindPut     = "put"
	KindGet     = "get"
	KindAtomic  = "atomic"
	KindFlush   = "flush"
	KindWait    = "wait"
)

// An Operation describes one that is pending.
type Operation struct {
	Kind     string
	Scope    uint64
	Selector tagmatch.Selector // its peer and tag, as far as they are known
	Size     int
	Age      time.Duration
	Need     Need
	Interest request.Interest
	Op       *request.Op // only to tell which goroutine waits for it
}

// Pending returns the pending operations. It leaves their order to [OldestFirst], which
// needs no lock.
func (w *Worker) Pending() (ops []Operation) {
	now := progress.Since(0)
	add := func(r *receive, sel tagmatch.Selector, need Need) {
		if r.scope == w.scopes.replies { // it is a part of a call
			return
		}
		kind := KindReceive
		if r.probe {
			kind = KindProbe
		}
		ops = append(ops, Operation{kind, r.scope.publicID(), sel, r.capacity, now - r.since, need, r.Interest(), &r.Op})
	}
	for _, s := range w.scopes.open {
		ops = slices.Grow(ops, s.posted.Len())
		s.posted.RemoveFunc(func(sel tagmatch.Selector, r *receive) bool {
			add(r, sel, NeedsMessage)
			return false
		})
	}
	for _, sess := range w.sessions {
		for _, s := range sess.sends() {
			if kind, tag := s.kindAndTag(); kind != KindCall {
				to := tagmatch.Tag(tag).From(sess.peer)
				ops = append(ops, Operation{kind, s.scope.publicID(), to, s.buf.Len(), now - s.since, s.waitsFor(), s.Interest(), &s.Op})
			}
		}
		for _, a := range sess.accesses() {
			if a.kind != kindDetach {
				at := tagmatch.Tag(uint64(a.offset)).From(sess.peer)
				ops = append(ops, Operation{a.kind, 0, at, a.len(), now - a.since, a.waitsFor(), a.Interest(), &a.Op})
			}
		}
	}
	for _, c := range w.calls.appendTo(nil) {
		to := tagmatch.Tag(uint64(c.handler)).From(c.session.peer)
		ops = append(ops, Operation{KindCall, 0, to, c.size, now - c.since, c.waitsFor(), c.Interest(), &c.Op})
	}
	for _, r := range w.regions.open {
		for _, wait := range r.waits.appendTo(nil) {
			ops = append(ops, Operation{KindWait, 0, tagmatch.Tag(uint64(wait.offset)), 8, now - wait.since, NeedsSignal, wait.Interest(), &wait.Op})
		}
	}
	for _, r := range w.matchedReceives() {
		var m request.Status
		if r.msg != nil {
			m = r.msg.status()
		} else {
			m = r.device.status
		}
		add(r, tagmatch.Tag(m.Tag).From(m.Source), r.waitsFor())
	}
	return ops
}

// kindAndTag describes a send. An active message has its handler's ID in place of a tag.
func (s *send) kindAndTag() (kind string, tag uint64) {
	switch {
	case s.scope == s.scope.worker.scopes.replies:
		return KindReply, 0
	case !s.isActive():
		return KindSend, s.tag
	case s.active.call != nil:
		return KindCall, uint64(s.active.handler)
	}
	return KindNotify, uint64(s.active.handler)
}

// publicID returns the scope's ID, or 0 for a scope that users do not know of.
func (s *Scope) publicID() uint64 {
	if s.id > wire.MaxScope {
		return 0
	}
	return s.id
}

// OldestFirst sorts operations in place, and returns them.
func OldestFirst(ops []Operation) []Operation {
	slices.SortStableFunc(ops, func(a, b Operation) int { return cmp.Compare(b.Age, a.Age) })
	return ops
}

// waitsFor is for a receive that has matched.
func (r *receive) waitsFor() Need {
	switch {
	case r.target().waiting():
		return NeedsStream
	case r.msg != nil && r.msg.session.resuming():
		return NeedsConnection
	}
	return NeedsTransfer
}

// An Arrival describes a message that no receive has matched.
type Arrival struct {
	Scope uint64
	Peer  tagmatch.PeerID
	Tag   uint64
	Size  int
	Held  bool // its bytes are here, and not just its announcement
}

// Unmatched returns the unmatched messages of each scope, oldest first.
func (w *Worker) Unmatched() (arrivals []Arrival) {
	for _, s := range append(w.scopes.all(), &w.scopes.unopened) {
		s.unexpected.RemoveFunc(func(source tagmatch.PeerID, _ uint64, m *message) bool {
			arrivals = append(arrivals, Arrival{m.scopeID, source, m.tag, m.size, !m.announced})
			return false
		})
	}
	return arrivals
}
