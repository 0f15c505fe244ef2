package collectives

import (
	"fmt"
	"slices"
	"time"

	"github.com/tagwire/tagwire/collectives/internal/agree"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
)

var errLeftOut = excluded("the other ranks have given this one up and gone on without it")

// excluded returns the error of a rank that a failure keeps out of the new communicator.
func excluded(format string, args ...any) error {
	return fault.As(endpoint.ErrPeerFailed, fault.Newf(endpoint.ErrAborted, format, args...))
}

// An agreement runs this rank's machine for the Shrink of one communicator. It
// begins with that call or with another rank's message, whichever comes first.
type agreement struct {
	comm    *Comm
	machine agree.Machine
	joined  bool      // this rank has called Shrink
	since   time.Time // when

	// While this rank has joined and has no majority, outvoted runs from the last time
	// that the machine's set of dead ranks grew.
	outvoted *time.Timer
	dead     agree.Set

	// The result is final once done is closed.
	done   chan struct{}
	shrunk *Comm
	err    error
}

// agree returns the communicator's agreement, beginning it if need be.
func (c *Comm) agree() *agreement {
	if c.agreement == nil {
		c.agreement = &agreement{comm: c, machine: agree.New(c.rank, c.Size()), done: make(chan struct{})}
		c.agreement.review()
	}
	return c.agreement
}

func (a *agreement) over() bool { return a.shrunk != nil || a.err != nil }

func (a *agreement) join() {
	a.joined, a.since = true, time.Now()
	if a.err != nil { // it failed before this call
		a.breakComm(a.err)
		return
	}
	a.review()
	if a.over() {
		return
	}
	if context, err := a.comm.job.offerContext(); err != nil {
		a.abandon(err)
	} else {
		a.carryOut(a.machine.Join(context))
	}
}

// review tells the machine which ranks are gone.
func (a *agreement) review() {
	c, j := a.comm, a.comm.job
	if j.outcast != nil {
		a.abandon(j.outcast)
	}
	if a.over() {
		return
	}
	if a.joined && c.failure != nil {
		c.breakAll(c.failure)
	}
	var gone, dead []int
	wary := j.mayBeTakenForDead()
	for rank, member := range c.members {
		m := &j.members[member]
		if rank == c.rank || m.death == nil && m.parting == nil && !m.exited && !c.left[rank] {
			continue
		}
		gone = append(gone, rank)
		if m.exited || c.left[rank] && !wary {
			dead = append(dead, rank)
		}
	}
	a.carryOut(a.machine.Lose(agree.SetOf(gone...), agree.SetOf(dead...)))
}

// carryOut follows each input to the machine.
func (a *agreement) carryOut(out []agree.Envelope) {
	c := a.comm
	gone, dead := a.machine.View()
	for rank, member := range c.members {
		if gone.Has(rank) && !dead.Has(rank) {
			c.job.warnHostmate(member)
			c.job.watchForExit(member)
		}
	}
	for _, e := range out {
		c.job.notifyAll(c.endpointLocked(e.To), c.parts(e.Message))
	}
	switch a.machine.Outcome() {
	case agree.Open:
		a.awaitMajority()
	case agree.Decided:
		a.adopt(a.machine.Decision())
	case agree.Dismissed:
		a.abandon(errLeftOut)
	}
}

// awaitMajority fails a Shrink that has no majority once proofLimit has passed with no
// further rank shown to be dead.
func (a *agreement) awaitMajority() {
	c := a.comm
	_, dead := a.machine.View()
	lacking := a.joined && !a.machine.HasMajority()
	if a.outvoted != nil && (!lacking || dead != a.dead) {
		a.outvoted.Stop()
		a.outvoted = nil
	}
	if !lacking || a.outvoted != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(proofLimit, func() {
		c.job.lock()
		defer c.job.unlock()
		if a.outvoted != timer || a.over() {
			return
		}
		gone, _ := a.machine.View()
		a.abandon(excluded("this rank has no majority of the %d not known to be dead, only %s, and others may be alive and going on without it",
			len(dead.Others(c.Size())), rankList(gone.Others(c.Size()))))
	})
	a.outvoted, a.dead = timer, dead
}

// adopt makes the communicator that has been decided on.
func (a *agreement) adopt(decision agree.Message) {
	c, value := a.comm, decision.Proposal.Value
	if value.Gone.Has(c.rank) || !a.joined {
		a.abandon(errLeftOut)
		return
	}
	// The decision goes ahead of the new communicator's greetings, so a rank that is
	// greeted has either made that communicator or missed it.
	ranks := value.Gone.Others(c.Size())
	around := neighbours(slices.Index(ranks, c.rank), len(ranks))
	for _, i := range around {
		c.endpointLocked(ranks[i])
	}
	c.tellVerdict(c.parts(decision))
	shrunk, err := c.derive(value.Context, c.shrunkOrigin(), ranks)
	if err != nil {
		a.fail(err)
		return
	}
	for _, rank := range around {
		shrunk.endpointLocked(rank)
	}

	for rank, member := range c.members {
		if value.Gone.Has(rank) {
			c.job.members[member].shrunkAway = true
		}
	}
	if len(ranks) < c.Size() {
		c.lossKnown = true
	}
	if c.broken != nil { // no receive will take them, and the new communicator needs their credit
		c.discardMessages()
	}
	a.shrunk = shrunk
	close(a.done)
}

// abandon leaves the agreement to the other ranks, unless it is over.
func (a *agreement) abandon(err error) {
	if a.over() {
		return
	}
	c := a.comm
	gone, dead := a.machine.View()
	doubt := gone != dead || a.machine.Outcome() == agree.Dismissed
	c.tellVerdict(c.job.abstention(c.context, c.origin, doubt))
	a.fail(err)
}

func (a *agreement) fail(err error) {
	c := a.comm
	c.job.miss(c.shrunkOrigin(), "Shrink", err)
	if a.joined {
		a.breakComm(err)
	}
	a.err = err
	close(a.done)
}

func (a *agreement) breakComm(err error) {
	a.comm.giveUp(callFailed("Shrink", err))
}

// shrunkOrigin is originOf for the communicator that Shrink is to make.
func (c *Comm) shrunkOrigin() uint64 { return hash(fmt.Sprint(c.context, " shrunk")) }
