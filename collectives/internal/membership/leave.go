package membership

import (
	"maps"
	"slices"
)

// Close ends this member's part in the group. A Shrink that is under way fails with err.
func (g *Group) Close(err error) {
	g.AbandonShrink(err)
	g.remove()
}

func (g *Group) remove() {
	g.closed, g.m.closed[g.Context] = true, false
	g.m.open.Remove(g.element)
	delete(g.m.groups, g.Context)
}

// AnnounceLeave follows Close when the worker stays open for other groups, and once the group's
// sends have completed. It returns the ranks from which a [LeaveAcked] is due. A notice arrives
// after all that was sent before it, so that answer confirms the messages too.
func (g *Group) AnnounceLeave() (due []int) {
	g.m.closed[g.Context] = true
	for rank, member := range g.Members {
		if rank == g.Rank {
			continue
		}
		g.m.send(member, Notice{Kind: KindLeave, Context: g.Context})
		if g.used[rank] && !g.agreement.leftOut(rank) {
			due = append(due, rank)
		}
	}
	return due
}

// DisconnectFailed follows the Close of the last group. It keeps the worker's close from waiting
// for, or reporting, failed members that are not in the group or that its Shrink left out.
func (g *Group) DisconnectFailed() {
	for _, member := range slices.Sorted(maps.Keys(g.m.failed)) {
		if rank := g.rankOf(member); rank < 0 || g.agreement.leftOut(rank) {
			g.m.emit(Disconnect{member, g.m.failed[member], false})
		}
	}
}

// Removed returns the members that a Shrink has left out.
func (m *Machine) Removed() []int { return slices.Sorted(maps.Keys(m.removed)) }

func (m *Machine) onLeave(from int, n Notice) {
	m.send(from, Notice{Kind: KindLeaveAck, Context: n.Context})
	if g := m.groups[n.Context]; g != nil {
		g.onLeave(from)
		return
	}
	_, closed := m.closed[n.Context]
	if !closed && len(m.leftEarly) < maxRemembered && !slices.Contains(m.leftEarly[n.Context], from) {
		m.leftEarly[n.Context] = append(m.leftEarly[n.Context], from)
	}
}

func (g *Group) onLeave(member int) {
	rank := g.rankOf(member)
	if rank < 0 {
		return
	}
	g.left[rank] = true
	g.m.emit(Left{g, rank})
	g.afterLoss()
	g.watchNextSender()
}
