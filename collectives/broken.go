package collectives

import (
	"errors"
	"fmt"
	"slices"
)

// giveUp breaks the communicator with this rank as the cause, whatever err holds:
// a context's cause may name a rank of some other communicator.
func (c *Comm) giveUp(err error) { c.breakAll(&RankError{Rank: c.rank, Err: err}) }

// breakAll breaks the communicator for every rank, unless it is broken already.
// This rank is the cause unless err names another.
func (c *Comm) breakAll(err error) {
	if c.broken != nil {
		return
	}
	cause, ok := errors.AsType[*RankError](err)
	if !ok {
		cause = &RankError{Rank: c.rank, Err: err}
	}
	n := notice{kind: broke, comm: c.context, rank: uint32(c.members[cause.Rank])}.withError(cause.Err)
	c.job.news.broken[n.comm] = n
	c.job.spread(n)
	c.breakHere(cause)
}

func (j *job) onBroke(n notice) {
	c := j.comm(n.comm)
	if _, heard := j.news.broken[n.comm]; heard || c == nil && len(j.news.broken) >= maxRemembered {
		return
	}
	j.news.broken[n.comm] = n
	j.spread(n)
	if c != nil {
		c.hearBroke(n)
	}
}

func (c *Comm) hearBroke(n notice) {
	if rank := slices.Index(c.members, int(n.rank)); rank >= 0 {
		c.breakHere(&RankError{Rank: rank, Err: n.err()})
	}
}

// breakHere fails this rank's operations. The news has been sent, so peers hear
// it before they see those operations cancelled.
func (c *Comm) breakHere(cause *RankError) {
	c.noteDeath(cause)
	c.broken = cause
	if !errors.Is(cause, ErrMismatch) {
		c.broken = c.afterDeath(cause)
	}
	c.refusal = c.brokenError()
	calls := slices.Clone(c.executor.active)
	for _, call := range calls {
		call.setBroken()
	}
	c.gpus.stop()
	for _, scope := range c.scopes() {
		scope.Cancel(c.refusal)
	}
	for _, call := range calls {
		call.endIfDone()
	}
}

func (c *Comm) brokenError() error { return fmt.Errorf("the communicator is broken: %w", c.broken) }
