package collectives

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
)

// failureGrace is how long collectives that are under way get to finish after a rank has
// failed, since that rank may already have sent all that they need.
const failureGrace = 250 * time.Millisecond

// giveUp breaks the communicator with this rank as the cause, even if err names another: a
// context's cause may name a rank of some other communicator.
func (c *Comm) giveUp(err error) { c.breakAll(&RankError{Rank: c.rank, Err: err}) }

// breakAll breaks the communicator for every rank, unless it is broken already.
// This rank is the cause unless err names another.
func (c *Comm) breakAll(err error) {
	cause := membership.Cause{Rank: c.rank, Err: err}
	if named, ok := errors.AsType[*RankError](err); ok {
		cause = membership.Cause(*named)
	}
	c.group.Break(cause)
	c.job.applyOutputs()
}

// failCollective breaks the communicator for a collective that has failed outside the executor,
// and returns err. It takes the lock itself.
func (c *Comm) failCollective(err error) error {
	c.job.lockUpToDate()
	defer c.job.unlock()
	switch {
	case c.refusal != nil:
	case c.rankFailure() != nil:
		c.breakAll(c.rankFailure())
	default:
		c.giveUp(err)
	}
	return err
}

// rankFailure returns the first failure of one of the communicator's ranks, or nil.
func (c *Comm) rankFailure() *RankError { return (*RankError)(c.group.Failure()) }

func (c *Comm) onRankFailed(cause membership.Cause) {
	err := (*RankError)(&cause)
	c.endAnySource(err)
	c.growing.interrupt(err)
	if len(c.executor.active) == 0 {
		return
	}
	time.AfterFunc(failureGrace, c.job.locked(func() {
		if len(c.executor.active) > 0 {
			c.breakAll(err)
		}
	}))
}

// endAnySource fails the waits that any rank could end, now and from now on.
func (c *Comm) endAnySource(cause error) {
	c.scopes.endAnySource(cause)
	c.windows.endSignallers(cause)
}

// onBroken fails this rank's operations. The notice has been sent, so peers get it before
// they see those operations cancelled.
func (c *Comm) onBroken(cause membership.Cause, death membership.Death) {
	c.broken = (*RankError)(&cause)
	if !errors.Is(c.broken, ErrMismatch) {
		c.broken = c.withDeath(c.broken, death)
	}
	c.refusal = c.brokenError()
	c.growing.interrupt(c.broken)
	calls := c.executor.oldestFirst()
	for _, k := range calls {
		k.setBroken()
	}
	c.gpus.stop()
	c.scopes.cancel(c.refusal)
	c.windows.refuse(c.refusal)
	for _, k := range calls {
		k.endIfDone()
	}
}

func (c *Comm) brokenError() error { return fmt.Errorf("the communicator is broken: %w", c.broken) }

func (c *Comm) onLeft(rank int) {
	cause := &RankError{Rank: rank, Err: fault.Newf(endpoint.ErrPeerClosed, "it has closed the communicator")}
	c.scopes.endSource(c.member(rank).id, cause)
}

// withDeath adds a death, if there is one, to an error that may be its consequence. The result
// matches ErrPeerFailed, so a recovery loop goes on to Shrink.
func (c *Comm) withDeath(err error, death membership.Death) error {
	if death.Err == nil || errors.Is(err, endpoint.ErrPeerFailed) {
		return err
	}
	if rank := slices.Index(c.members, death.Member); rank >= 0 {
		return &RankError{Rank: rank, Err: fmt.Errorf("%w; after that, %w", death.Err, err)}
	}
	return fmt.Errorf("%w; before that, rank %d of the job: %w", err, death.Member, death.Err)
}

// attributeToDeath is withDeath for the errors that a peer can cause by cancelling or closing.
// Those include ErrTruncated and ErrMismatch: when a peer cancels a message, the receive that was
// meant for it matches the next one, which may have another length or type.
func (c *Comm) attributeToDeath(err error) error {
	if errors.Is(err, c.broken) { // onBroken has dealt with it
		return err
	}
	for _, kind := range [...]error{endpoint.ErrAborted, endpoint.ErrPeerClosed, endpoint.ErrTruncated, ErrMismatch} {
		if errors.Is(err, kind) {
			return c.withDeath(err, c.group.UnrecoveredDeath())
		}
	}
	return err
}

// beforeCancelling tells the other ranks of a death before they see the cancellations that a
// failed send or receive is about to cause. It takes the lock itself.
func (c *Comm) beforeCancelling(err error) {
	if c == nil {
		return
	}
	c.job.lockUpToDate()
	defer c.job.unlock()
	failed, ok := errors.AsType[*RankError](c.withDeath(c.withRanks(err), c.group.UnrecoveredDeath()))
	if ok && !c.closed && errors.Is(failed, endpoint.ErrPeerFailed) {
		c.group.ReportUnreachable(membership.Cause(*failed))
		c.job.applyOutputs()
	}
}
