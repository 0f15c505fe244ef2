package membership

import (
	"slices"

	"github.com/tagwire/tagwire/collectives/internal/agree"
)

// agreements holds the Shrink state that is not kept in a Group, so that a member can answer
// for groups that it has closed or has yet to make.
type agreements struct {
	partial  map[int][]byte      // by member: the first parts of a message
	results  map[uint64][]Notice // by context: the decision, or this member's abstention
	early    []received          // about groups that a Split or Shrink has yet to make
	released []received          // those whose groups have now been made or missed
}

// A received is a KindAbstain, or a KindShrink that holds a whole message.
type received struct {
	from   int
	notice Notice
}

// shrinkNotices returns the notices that carry a message.
func (g *Group) shrinkNotices(message agree.Message) (notices []Notice) {
	for part := range slices.Chunk(message.Marshal(), MaxLen-HeaderLen) {
		notices = append(notices, Notice{Kind: KindShrink, Flags: moreParts, Context: g.Context, Origin: g.Origin, Text: string(part)})
	}
	notices[len(notices)-1].Flags = 0
	return notices
}

func (m *Machine) abstention(context, origin uint64, doubt bool) Notice {
	n := Notice{Kind: KindAbstain, Context: context, Origin: origin}
	if doubt || m.suspected {
		n.Flags = mayBeAlive
	}
	return n
}

// announceResult sends this rank's decision or abstention to the ranks that are connected now,
// before any close can end their endpoints. It keeps a copy for those that write later.
func (g *Group) announceResult(notices []Notice) {
	g.m.agreements.results[g.Context] = notices
	for rank, member := range g.Members {
		if rank != g.Rank {
			g.m.send(member, notices...)
		}
	}
}

// resultOf returns this member's decision or abstention in the agreement that n belongs to, or
// nil if it still has a part to play there.
func (m *Machine) resultOf(n Notice) []Notice {
	if result := m.agreements.results[n.Context]; result != nil {
		return result
	}
	_, closed := m.closed[n.Context]
	_, missed := m.missed[n.Origin]
	if closed || missed || m.Stopped() {
		return []Notice{m.abstention(n.Context, n.Origin, false)}
	}
	return nil
}

// onShrinkPart puts a message together from its parts, which come one after another.
func (m *Machine) onShrinkPart(from int, n Notice) {
	body := m.agreements.partial[from]
	if len(body) <= agree.MaxLen(MaxMembers) { // otherwise it will not parse
		body = append(body, n.Text...)
	}
	if n.Flags == moreParts {
		m.agreements.partial[from] = body
		return
	}
	delete(m.agreements.partial, from)
	n.Text = string(body)
	m.onAgreementNotice(from, n)
}

func (m *Machine) onAgreementNotice(from int, n Notice) {
	result, g := m.resultOf(n), m.groups[n.Context]
	switch {
	case result != nil:
		message, ok := agree.Parse([]byte(n.Text), MaxMembers)
		if ok && n.Kind == KindShrink && message.Step != agree.Decide {
			m.send(from, result...)
		}
	case g == nil:
		if len(m.agreements.early) < maxRemembered {
			m.agreements.early = append(m.agreements.early, received{from, n})
		}
	case from == m.self || g.rankOf(from) < 0:
	case n.Kind == KindShrink:
		g.onShrinkMessage(g.rankOf(from), n)
	default:
		g.onAbstain(g.rankOf(from), n)
	}
}

func (g *Group) onShrinkMessage(rank int, n Notice) {
	message, ok := agree.Parse([]byte(n.Text), len(g.Members))
	if !ok {
		return
	}
	a := g.beginAgreement()
	if !a.over() {
		a.advance(a.machine.Receive(rank, message))
	}
}

func (g *Group) onAbstain(rank int, n Notice) {
	a := g.beginAgreement()
	if a.over() {
		return
	}
	gone, dead := agree.SetOf(rank), agree.SetOf()
	if n.Flags&mayBeAlive == 0 && !g.m.suspected {
		dead = gone
	}
	a.advance(a.machine.MarkGone(gone, dead))
}

// release queues the early notices about a group that has now been made or missed. They
// are replayed once the present input has been dealt with.
func (as *agreements) release(origin uint64) {
	as.early = slices.DeleteFunc(as.early, func(r received) bool {
		if r.notice.Origin == origin {
			as.released = append(as.released, r)
		}
		return r.notice.Origin == origin
	})
}

// replayOne acts on the oldest released notice, and reports whether there was one.
func (m *Machine) replayOne() bool {
	as := &m.agreements
	if len(as.released) == 0 {
		return false
	}
	r := as.released[0]
	as.released = as.released[1:]
	m.onAgreementNotice(r.from, r.notice)
	return true
}
