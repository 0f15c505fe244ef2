package membership

import (
	"errors"

	"github.com/tagwire/tagwire/endpoint"
)

// markFailed acts on the failure of a member, which may be this one.
func (m *Machine) markFailed(member int, err error) {
	if member == m.self {
		m.excludeSelf(err)
		return
	}
	if m.failed[member] != nil {
		return
	}
	m.failed[member] = err
	m.emit(Broadcast{m.failureNotice(member)})
	m.watchExit(member)
	m.emit(Disconnect{member, err, true})
	for g := range m.openGroups {
		if rank := g.rankOf(member); rank >= 0 {
			g.onRankFailed(Cause{rank, err})
			g.afterLoss()
		}
	}
}

func (m *Machine) failureNotice(member int) Notice {
	n := Notice{Kind: KindFailed, Member: member}.withError(m.failed[member])
	if !m.exited[member] {
		n.Flags |= mayBeAlive
	}
	return n
}

// excludeSelf acts on another member's report that this one has failed.
func (m *Machine) excludeSelf(err error) {
	if m.excluded != nil {
		return
	}
	m.suspected = true
	m.excluded = exclusion("the other ranks have given this one up for dead: %s", err.Error())
	for g := range m.openGroups {
		g.afterLoss()
	}
}

// receiveFromFailed takes a notice from a member that is marked as failed but is alive. Its notices
// are ignored, since it will report the others as failed, and it is told of its own failure.
// Leave notices work as usual: the endpoint is open, so nothing else would end the wait of a Close.
func (m *Machine) receiveFromFailed(from int, n Notice) {
	switch n.Kind {
	case KindLeave:
		m.onLeave(from, n)
	case KindLeaveAck:
		m.emit(LeaveAcked{n.Context, from})
	case KindFailed: // to answer would start an endless exchange
		m.suspected = m.suspected || n.Member == m.self
		return
	}
	m.send(from, m.failureNotice(from))
}

// Suspect records that other members may have gone on without this one. They may then finish and
// exit normally, so from now on this member does not count an exit that it sees as a death.
func (m *Machine) Suspect() { m.suspected = true }

// Exited takes this member's own evidence that another has exited.
func (m *Machine) Exited(member int) {
	if !m.suspected && !m.Stopped() {
		m.markExited(member)
	}
}

func (m *Machine) markExited(member int) {
	if m.exited[member] || member == m.self {
		return
	}
	m.exited[member] = true
	if m.failed[member] != nil {
		m.emit(Broadcast{m.failureNotice(member)})
	}
	for g := range m.openGroups {
		g.agreement.updateView()
	}
}

func (m *Machine) watchExit(member int) {
	if !m.exited[member] {
		m.emit(WatchExit{member})
	}
}

// AnnounceExit tells the connected members that this one has aborted its last group.
func (m *Machine) AnnounceExit() { m.emit(Broadcast{Notice{Kind: KindExiting}}) }

// Failure returns the first failure of one of the group's ranks, or nil.
func (g *Group) Failure() *Cause { return g.failure }

// FailedRanks returns the ranks that have failed without having closed the group, in order.
func (g *Group) FailedRanks() (ranks []int) {
	for rank, member := range g.Members {
		if g.m.failed[member] != nil && !g.left[rank] {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (g *Group) onRankFailed(cause Cause) {
	if g.left[cause.Rank] {
		return
	}
	g.recordDeath(cause)
	if g.failure != nil {
		return
	}
	g.failure = &cause
	if errors.Is(cause.Err, endpoint.ErrAborted) {
		g.Break(cause)
		return
	}
	g.noSenders = true
	g.m.emit(RankFailed{g, cause})
}

// afterLoss follows the failure or departure of any rank. Once one has failed, each of the others
// stays connected to the next that is left. So they form a ring however many fail, every failure
// is seen, and the notice of it reaches them all.
func (g *Group) afterLoss() {
	if g.failure != nil {
		g.useNext(func(member int) bool { return g.m.failed[member] == nil && !g.m.ended[member] })
	}
	g.agreement.updateView()
}

// A rank that learns of a death cancels its sends, or closes or aborts its communicators. To other
// ranks those look like the acts of a healthy peer, and a recovery loop would stop at them. So
// the notice of the death is sent first, and until Shrink has left the dead member out, such
// errors are attributed to the death as well.

// recordDeath keeps the first error that shows a rank to have died.
func (g *Group) recordDeath(cause Cause) {
	if g.death.Err == nil && errors.Is(cause.Err, endpoint.ErrPeerFailed) && !errors.Is(cause.Err, endpoint.ErrAborted) {
		g.death = Death{g.Members[cause.Rank], cause.Err}
	}
}

// UnrecoveredDeath returns a death, in this group or else in any that is open, whose member no
// Shrink has left out yet.
func (g *Group) UnrecoveredDeath() Death {
	if g.hasUnrecoveredDeath() {
		return g.death
	}
	for other := range g.m.openGroups {
		if other.hasUnrecoveredDeath() {
			return other.death
		}
	}
	return Death{}
}

func (g *Group) hasUnrecoveredDeath() bool { return g.death.Err != nil && !g.m.removed[g.death.Member] }

// ReportUnreachable tells the connected members that this one is about to cancel messages
// because it could not reach a rank. That rank is not marked as failed, since it may have closed.
func (g *Group) ReportUnreachable(cause Cause) {
	member := g.Members[cause.Rank]
	if g.m.failed[member] == nil {
		g.recordDeath(cause)
		g.m.emit(Broadcast{Notice{Kind: KindUnreachable, Context: g.Context, Member: member}.withError(cause.Err)})
	}
}

func (m *Machine) onUnreachable(n Notice) {
	if cause, ok := m.groups[n.Context].causeIn(n); ok {
		m.groups[n.Context].recordDeath(cause)
	}
}
