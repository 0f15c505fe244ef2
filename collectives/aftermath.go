package collectives

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
)

// A rank that meets a death cancels its sends, or closes or aborts its communicators. To
// other ranks those are the acts of a healthy peer, and a recovery loop would stop at them.
// The news of the death travels ahead of them, so from that news until Shrink has left the
// dead rank out, such errors are put down to the death as well.

// noteDeath keeps the first error that shows a rank of the communicator to have died.
// A rank that has aborted has not.
func (c *Comm) noteDeath(err *RankError) {
	if c.death == nil && errors.Is(err, endpoint.ErrPeerFailed) && !errors.Is(err, endpoint.ErrAborted) {
		c.death = err
	}
}

// afterDeath returns err so that it matches ErrPeerFailed too, if a rank of any open
// communicator has died and no Shrink has left it out yet.
func (c *Comm) afterDeath(err error) error {
	if errors.Is(err, endpoint.ErrPeerFailed) {
		return err
	}
	for _, open := range slices.Concat([]*Comm{c}, c.job.comms) {
		if open.death == nil {
			continue
		}
		dead := open.members[open.death.Rank]
		if c.job.members[dead].shrunkAway {
			continue
		}
		if rank := slices.Index(c.members, dead); rank >= 0 {
			return &RankError{Rank: rank, Err: fmt.Errorf("%w; after that, %w", open.death.Err, err)}
		}
		return fmt.Errorf("%w; before that, rank %d of the job: %w", err, dead, open.death.Err)
	}
	return err
}

// attributeToDeath is afterDeath for those errors of sends and receives that a peer's giving up
// can cause. A withdrawn message leaves its receive to the next, which may not fit it.
func (c *Comm) attributeToDeath(err error) error {
	if errors.Is(err, c.broken) { // that was judged when it broke
		return err
	}
	for _, kind := range [...]error{endpoint.ErrAborted, endpoint.ErrPeerClosed, endpoint.ErrTruncated, ErrMismatch} {
		if errors.Is(err, kind) {
			return c.afterDeath(err)
		}
	}
	return err
}

// beforeCancelling sends the news of a death ahead of the cancellations that a failed
// send or receive is about to cause. It takes the lock itself.
func (c *Comm) beforeCancelling(err error) {
	if c == nil {
		return
	}
	c.job.lockUpToDate()
	defer c.job.unlock()
	failed, ok := errors.AsType[*RankError](c.afterDeath(c.byRank(err)))
	if !ok || c.closed || !errors.Is(failed, endpoint.ErrPeerFailed) {
		return
	}
	// A rank that was never reached is not declared dead, since it may have closed.
	if member := c.members[failed.Rank]; c.job.members[member].death == nil {
		c.noteDeath(failed)
		c.job.spread(notice{kind: unreachable, comm: c.context, rank: uint32(member)}.withError(failed.Err))
	}
}

func (j *job) onUnreachable(n notice) {
	if c := j.comm(n.comm); c != nil {
		if rank := slices.Index(c.members, int(n.rank)); rank >= 0 {
			c.noteDeath(&RankError{Rank: rank, Err: n.err()})
		}
	}
}
