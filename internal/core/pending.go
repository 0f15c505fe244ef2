package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/request"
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
)

// The kinds of operation, as users see them.
const (
	KindSend    = "send"
	KindReceive = "receive"
	KindProbe   = "probe"
)

// An Operation describes a send, receive or probe that is pending.
type Operation struct {
	Kind     string
	Scope    uint64
	Selector tagmatch.Selector // its peer and tag, as far as they are known
	Size     int
	Age      time.Duration
	Need     Need
	Interest request.Interest
}

// Pending returns the pending operations. It leaves their order to [OldestFirst], which
// needs no lock.
func (w *Worker) Pending() (ops []Operation) {
	now := progress.Since(0)
	add := func(r *receive, sel tagmatch.Selector, need Need) {
		kind := KindReceive
		if r.probe {
			kind = KindProbe
		}
		ops = append(ops, Operation{kind, r.scope.id, sel, r.capacity, now - r.since, need, r.Interest()})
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
			to := tagmatch.Tag(s.tag).From(sess.peer)
			ops = append(ops, Operation{KindSend, s.scope.id, to, s.buf.Len(), now - s.since, s.waitsFor(), s.Interest()})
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

// OldestFirst sorts operations in place, and returns them.
func OldestFirst(ops []Operation) []Operation {
	slices.SortStableFunc(ops, func(a, b Operation) int { return cmp.Compare(b.Age, a.Age) })
	return ops
}

// waitsFor is for a receive that has matched.
func (r *receive) waitsFor() Need {
	if r.target().waiting() {
		return NeedsStream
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
