package collectives

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/tagmatch"
)

// A grown communicator is the first of a new job, which old ranks and newcomers start together.
// Either all of them go on in it or none does. Otherwise one part could shrink the old
// communicator while another shrinks the new one, and both would go on.
//
//  1. The old ranks duplicate their communicator. One that fails from here on aborts the duplicate,
//     which stops the others and leaves the original usable.
//  2. All ranks meet, and pass a Barrier in the new job.
//  3. The old ranks pass a Barrier on the duplicate, and then Shrink it. Shrink gives them all the
//     same ranks whoever dies meanwhile, so it serves as a vote: they go on if it leaves nobody out.
//  4. All ranks pass a second Barrier in the new job, which tells the newcomers that they are in.

// An admission describes the job that a communicator grows into.
type admission struct {
	call     string // Grow or Restore
	size     int
	ranks    []int // the new number of each old rank
	oneHost  bool
	launched bool // the launcher has started the newcomers, under their new numbers
	meet     meetFunc
}

// A lineage says which process a member is, across the jobs that have grown from one another.
type lineage struct {
	first      tagmatch.PeerID // its worker in the earliest job that it shared with this process
	launchRank int             // NoRank if this process's launcher has not started it
}

// A growing is a call of Grow or Restore that is under way.
type growing struct {
	call  string
	since time.Time
	stop  context.CancelCauseFunc
}

// interrupt ends the wait for the newcomers. g may be nil.
func (g *growing) interrupt(cause error) {
	if g != nil {
		g.stop(cause)
	}
}

// errNotAdmitted reports that a newcomer has met the old ranks, but their call has then failed.
var errNotAdmitted = errors.New("the running ranks have not taken this one in")

// admit is the old ranks' side of the steps above.
func (c *Comm) admit(ctx context.Context, a admission) (*Comm, error) {
	voters, err := c.Dup(ctx)
	if err != nil {
		return nil, err
	}
	meeting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c.setGrowing(voters, &growing{call: a.call, since: time.Now(), stop: stop})
	defer c.setGrowing(voters, nil)

	grown, err := c.meetNewcomers(meeting, a)
	if ctx.Err() == nil && errors.Is(err, context.Canceled) {
		err = context.Cause(meeting)
	}
	// Other ranks may now be voting, and only a failure may keep this one from doing so too.
	finishing := context.WithoutCancel(ctx)
	if err == nil {
		err = c.vote(finishing, voters)
	}
	err = grown.causeOfBreak(voters.causeOfBreak(err))
	voters.Abort(err)
	if err != nil {
		grown.Abort(err)
		return nil, err
	}
	_ = grown.Barrier(finishing) // a failure breaks grown, whose next call reports it
	return grown, nil
}

// causeOfBreak returns what has broken c, if err says that c is broken, and otherwise err. The
// caller of Grow never sees c, and would take that error to mean its own communicator. c may be nil.
// It takes the lock itself.
func (c *Comm) causeOfBreak(err error) error {
	if c == nil {
		return err
	}
	c.job.lock()
	defer c.job.unlock()
	if c.broken != nil && errors.Is(err, c.refusal) {
		return c.broken
	}
	return err
}

// setGrowing makes the failure of c or of its duplicate interrupt g. It takes the lock itself.
func (c *Comm) setGrowing(voters *Comm, g *growing) {
	c.job.lock()
	defer c.job.unlock()
	for _, watched := range []*Comm{c, voters} {
		watched.growing = g
		if failure := watched.rankFailure(); failure != nil {
			g.interrupt(failure)
		}
		if watched.refusal != nil {
			g.interrupt(watched.refusal)
		}
	}
}

// meetNewcomers is step 2. If the Barrier fails, it returns the communicator as well as the error.
func (c *Comm) meetNewcomers(ctx context.Context, a admission) (*Comm, error) {
	config := c.job.config
	config.oneHost = a.oneHost
	config.growth = &growth{call: a.call, launched: a.launched, old: map[int]lineage{}}
	for rank, member := range c.members {
		config.growth.old[a.ranks[rank]] = c.job.lineage[member]
	}
	grown, err := startRank(ctx, a.ranks[c.rank], a.size, &config, c.job.launcher, a.meet)
	if err != nil {
		return nil, err
	}
	return grown, grown.Barrier(ctx)
}

// A growth is what an old rank brings to the new job.
type growth struct {
	call     string
	launched bool
	old      map[int]lineage // by new rank
}

// lineageOf returns the lineage of a member of a new job. g is nil unless this rank is an old one.
func (g *growth) lineageOf(member int, id tagmatch.PeerID) lineage {
	if g == nil {
		return lineage{id, member}
	}
	if l, old := g.old[member]; old {
		return l
	}
	if g.launched {
		return lineage{id, member}
	}
	return lineage{id, NoRank}
}

// vote is step 3. The Barrier settles most failures, so that they need no majority.
func (c *Comm) vote(ctx context.Context, voters *Comm) error {
	if err := voters.Barrier(ctx); err != nil {
		return err
	}
	agreed, err := voters.Shrink(ctx)
	if err != nil {
		// The others may have gone on in either communicator, so this rank must go on in neither.
		c.Abort(err)
		return err
	}
	defer agreed.Abort(nil)
	for rank := range voters.Size() {
		if voters.Translate(rank, agreed) == NoRank {
			return fault.Newf(endpoint.ErrPeerFailed, "rank %d has failed, or has seen another fail", rank)
		}
	}
	return nil
}

// awaitAdmission is a newcomer's side of steps 2 and 4. The old ranks may count on it by now, so
// only a failure ends it.
func (c *Comm) awaitAdmission(ctx context.Context) error {
	for range 2 {
		if err := c.Barrier(context.WithoutCancel(ctx)); err != nil {
			return fmt.Errorf("%w: %w", errNotAdmitted, err)
		}
	}
	return nil
}
