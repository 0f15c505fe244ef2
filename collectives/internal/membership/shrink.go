package membership

import (
	"slices"
	"time"

	"github.com/tagwire/tagwire/collectives/internal/agree"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
)

// ProofLimit is how long proof of an exit is waited for. A process that is ending closes its
// sockets one by one, and the member that has the proof may be on another host.
const ProofLimit = 2 * time.Second

var errLeftOut = exclusion("the other ranks have given this one up and gone on without it")

// exclusion returns the error of a rank that a failure keeps out of the new group.
func exclusion(format string, args ...any) error {
	return fault.As(endpoint.ErrPeerFailed, fault.Newf(endpoint.ErrAborted, format, args...))
}

// An agreement runs this rank's [agree.Machine] for the Shrink of one group. It begins with
// that call or with another rank's message, whichever comes first.
type agreement struct {
	g       *Group
	machine agree.Machine
	joined  bool // this rank has called Shrink

	// While this rank has joined and has no majority, a timer runs from the last time that
	// the set of dead ranks grew.
	timerRuns bool
	timerDead agree.Set // that set
	timers    uint64    // how many have been set; only the last counts

	// One of these is set when the agreement is over.
	result *Group
	err    error
}

// Shrink joins the agreement on a group of the ranks that are left. It is called at most once,
// on an open group, and [ShrinkEnded] gives the result.
func (g *Group) Shrink() {
	g.beginAgreement().join()
	g.renewShrinkQuery()
}

// ShrinkAwaits returns the ranks from which Shrink is waiting for a message.
func (g *Group) ShrinkAwaits() []int { return g.agreement.machine.Awaited() }

// AbandonShrink leaves the group's agreement to the other ranks, if one is under way.
func (g *Group) AbandonShrink(err error) {
	a := g.agreement
	if a == nil || a.over() {
		return
	}
	gone, dead := a.machine.View()
	doubt := gone != dead || a.machine.Outcome() == agree.Excluded
	g.announceResult([]Notice{g.m.abstention(g.Context, g.Origin, doubt)})
	a.fail(err)
}

// Expired takes the expiry of a timer.
func (m *Machine) Expired(t Timer) {
	g := m.groups[t.context]
	if g == nil || g.agreement == nil || !g.agreement.timerRuns || g.agreement.timers != t.serial {
		return
	}
	gone, dead := g.agreement.machine.View()
	size := len(g.Members)
	g.AbandonShrink(exclusion("this rank has no majority of the %d not known to be dead, only %s, and others may be alive and going on without it",
		len(dead.Others(size)), m.nameRanks(gone.Others(size))))
}

// beginAgreement returns the group's agreement, which may have begun before.
func (g *Group) beginAgreement() *agreement {
	if g.agreement == nil {
		g.agreement = &agreement{g: g, machine: agree.New(g.Rank, len(g.Members))}
		g.agreement.updateView()
	}
	return g.agreement
}

func (a *agreement) over() bool { return a.result != nil || a.err != nil }

// leftOut reports whether the agreement, which may be nil, has made a group without a rank.
func (a *agreement) leftOut(rank int) bool {
	return a != nil && a.result != nil && a.machine.Decision().Proposal.Gone.Has(rank)
}

func (a *agreement) join() {
	a.joined = true
	if a.err != nil { // it failed before this call
		a.reportFailure()
		return
	}
	a.updateView()
	if a.over() {
		return
	}
	context, err := a.g.m.OfferContext()
	if err != nil {
		a.g.AbandonShrink(err)
		return
	}
	a.advance(a.machine.Join(context))
}

// updateView tells the agreement, which may be nil, which ranks are gone.
func (a *agreement) updateView() {
	if a == nil || a.over() {
		return
	}
	g, m := a.g, a.g.m
	if m.excluded != nil {
		g.AbandonShrink(m.excluded)
		return
	}
	if a.joined && g.failure != nil {
		g.Break(*g.failure)
	}
	var gone, dead []int
	for rank, member := range g.Members {
		if rank == g.Rank || m.failed[member] == nil && !m.ended[member] && !m.exited[member] && !g.left[rank] {
			continue
		}
		gone = append(gone, rank)
		if m.exited[member] || g.left[rank] && !m.suspected {
			dead = append(dead, rank)
		}
	}
	a.advance(a.machine.MarkGone(agree.SetOf(gone...), agree.SetOf(dead...)))
}

// advance follows each input to the agreement's machine, and sends the messages that it gave.
func (a *agreement) advance(out []agree.Envelope) {
	g := a.g
	gone, dead := a.machine.View()
	for rank, member := range g.Members {
		if gone.Has(rank) && !dead.Has(rank) {
			g.m.emit(Warn{member})
			g.m.watchExit(member)
		}
	}
	for _, e := range out {
		g.Use(e.To)
		g.m.send(g.Members[e.To], g.shrinkNotices(e.Message)...)
	}
	switch a.machine.Outcome() {
	case agree.Open:
		a.awaitMajority(dead)
	case agree.Decided:
		a.adopt(a.machine.Decision())
	case agree.Excluded:
		g.AbandonShrink(errLeftOut)
	}
}

// awaitMajority starts or stops the timer that fails a Shrink after ProofLimit without a
// majority. The timer starts again whenever another rank is shown to be dead.
func (a *agreement) awaitMajority(dead agree.Set) {
	lacking := a.joined && !a.machine.HasMajority()
	if lacking && (!a.timerRuns || dead != a.timerDead) {
		a.timers++
		a.g.m.emit(SetTimer{ProofLimit, Timer{a.g.Context, a.timers}})
	}
	a.timerRuns, a.timerDead = lacking, dead
}

// adopt makes the group that has been decided on.
func (a *agreement) adopt(decision agree.Message) {
	g, value := a.g, decision.Proposal.Value
	if value.Gone.Has(g.Rank) || !a.joined {
		g.AbandonShrink(errLeftOut)
		return
	}
	// The decision is sent before the new group's KindFirstUse, so a rank that gets that
	// notice has either made the group or missed it.
	ranks := value.Gone.Others(len(g.Members))
	neighbours := Neighbours(slices.Index(ranks, g.Rank), len(ranks))
	for _, i := range neighbours {
		g.Use(ranks[i])
	}
	g.announceResult(g.shrinkNotices(decision))
	result, err := g.Derive(value.Context, g.shrunkOrigin(), ranks)
	if err != nil {
		a.fail(err)
		return
	}
	for _, rank := range neighbours {
		result.Use(rank)
	}
	for rank, member := range g.Members {
		if value.Gone.Has(rank) {
			g.m.removed[member] = true
		}
	}
	a.result = result
	g.m.emit(ShrinkEnded{Group: g, Result: result})
}

func (a *agreement) fail(err error) {
	a.err = err
	a.g.m.markMissed(a.g.shrunkOrigin(), callFailed("Shrink", err))
	if a.joined {
		a.reportFailure()
	}
}

func (a *agreement) reportFailure() {
	a.g.Break(Cause{a.g.Rank, callFailed("Shrink", a.err)})
	a.g.m.emit(ShrinkEnded{Group: a.g, Err: a.err})
}
