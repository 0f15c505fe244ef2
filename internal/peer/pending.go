package peer

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/listing"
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
	Selector tagmatch.Selector // its peer and tag, as far as they are known
	Size     int
	Age      time.Duration
	Need     Need
	Interest request.Interest
}

// Describe gives an operation in words. whom is its peer and then its tag, as in
// "rank 1 with tag 7".
func Describe(kind, whom string, size int, age time.Duration, need string) string {
	what := "probe from"
	switch bytes := listing.Count(size, "byte"); kind {
	case KindSend:
		what = "send of " + bytes + " to"
	case KindReceive:
		what = "receive of up to " + bytes + " from"
	}
	return fmt.Sprintf("%s %s, %s old, waits for %s", what, whom, listing.Age(age), need)
}

// Pending returns the operations whose tags have the given bits under mask. It leaves
// their order to [OldestFirst], which needs no lock.
func (h *Hub) Pending(tag, mask uint64) []Operation {
	room := h.posted.Len()
	for _, c := range h.conns {
		room += c.out.announced.Len()
	}
	ops := make([]Operation, 0, room)
	now := progress.Since(0)
	add := func(r *receive, sel tagmatch.Selector, need Need) {
		if Within(sel, tag, mask) {
			kind := KindReceive
			if r.probe {
				kind = KindProbe
			}
			ops = append(ops, Operation{kind, sel, r.buf.Len(), now - r.since, need, r.Interest()})
		}
	}
	h.posted.RemoveFunc(func(sel tagmatch.Selector, r *receive) bool {
		add(r, sel, NeedsMessage)
		return false
	})
	for _, c := range h.conns {
		for _, s := range c.sends(tag, mask) {
			ops = append(ops, Operation{KindSend, tagmatch.Tag(s.Tag).From(c.peer), s.buf.Len(), now - s.since, s.waitsFor(), s.Interest()})
		}
		for m := range c.in.announced.All() {
			if r := m.receive; r != nil {
				add(r, tagmatch.Tag(m.tag).From(c.peer), r.waitsFor())
			}
		}
	}
	if h.stager != nil {
		for _, r := range h.stager.landing.appendTo(nil) {
			add(r, tagmatch.Tag(r.device.status.Tag).From(r.device.status.Source), r.waitsFor())
		}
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
	if r.device != nil && r.device.busy != nil {
		return NeedsStream
	}
	return NeedsTransfer
}

// An Arrival describes a message that no receive has matched.
type Arrival struct {
	Peer tagmatch.PeerID
	Tag  uint64
	Size int
	Held bool // its bytes are here, and not just its announcement
}

// DescribeArrival is [Describe] for an unmatched message.
func DescribeArrival(whom string, size int, held bool) string {
	text := listing.Count(size, "byte") + " from " + whom
	if !held {
		text += ", still with the sender"
	}
	return text
}

// Unmatched returns the messages whose tags have the given bits under mask, oldest first.
func (h *Hub) Unmatched(tag, mask uint64) (arrivals []Arrival) {
	h.unexpected.RemoveFunc(func(source tagmatch.PeerID, t uint64, m *message) bool {
		if t&mask == tag {
			arrivals = append(arrivals, Arrival{source, t, m.size, !m.announced})
		}
		return false
	})
	return arrivals
}
