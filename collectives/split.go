package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/trace"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// A context is a count of the offers that a rank has made, above that rank in the job.
// So it does not depend on the size of the job.
const (
	contextRankBits = 20
	maxContext      = 1<<(contextRankBits+32) - 1
)

var errNoContext = errors.New("this rank has called Split and Shrink 2^32 times, which is the limit")

// A bid is what each rank brings to a split.
type bid struct {
	Color, Key int64
	Context    uint64
}

// Split is a collective that makes a communicator for each colour, of the ranks
// that gave it, in order of key and then of rank. A rank whose colour is NoRank
// joins none and gets nil; other colours are not negative. If it fails on a rank,
// the communicator that the rank would have joined is broken for those that get it.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	if c == nil {
		return nil, errNoComm
	}
	defer trace.StartRegion(ctx, tracePrefix+"Split").End()
	origin := c.originOf(color)
	child, err := c.split(ctx, color, key, origin)
	if err != nil && color >= 0 {
		c.announceAbsence(origin, err)
	}
	return child, err
}

func (c *Comm) split(ctx context.Context, color, key int, origin uint64) (*Comm, error) {
	c.job.lock()
	offered, invalid := c.job.offerContext()
	c.job.unlock()
	if color < 0 && color != NoRank {
		invalid = fmt.Errorf("colour %d is negative and is not NoRank", color)
	}
	bids := make([]bid, c.Size())
	bids[c.rank] = bid{int64(color), int64(key), offered}
	a := args{kind: schedule.AllGather, dstBuf: mem.Of(bids), srcBuf: mem.Of(bids[c.rank:][:1]), invalid: invalid, splits: true}
	if err := c.do(ctx, &a); err != nil {
		return nil, fmt.Errorf("splitting: %w", err)
	}
	if color == NoRank {
		return nil, nil
	}

	var ranks []int
	for rank, b := range bids {
		if b.Color == int64(color) {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(bids[a].Key, bids[b].Key) })
	c.job.lock()
	defer c.job.unlock()
	return c.derive(bids[ranks[0]].Context, origin, ranks)
}

// SplitByHost is a Split that makes a communicator for each host.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	if c == nil {
		return nil, errNoComm
	}
	return c.Split(ctx, c.machine.Hosts[c.rank], 0)
}

// offerContext returns a context that no communicator in the job has had or will
// have, unless this offer is taken: each rank draws on a share of its own, so
// splits of different communicators can overlap in time.
func (j *job) offerContext() (uint64, error) {
	offered := (j.contextsOffered+1)<<contextRankBits | uint64(j.rank)
	if offered > maxContext {
		return 0, errNoContext
	}
	j.contextsOffered++
	return offered, nil
}

// derive makes a communicator of some of c's ranks.
func (c *Comm) derive(context, origin uint64, ranks []int) (*Comm, error) {
	members := make([]int, len(ranks))
	for i, rank := range ranks {
		members[i] = c.members[rank]
	}
	_, retired := c.job.retired[context]
	switch {
	case c.closed:
		return nil, c.refusal
	case context < 1 || context > maxContext || retired || c.job.byContext[context] != nil:
		return nil, &RankError{Rank: ranks[0], Err: fmt.Errorf("it offered context %d, which cannot be used", context)}
	}
	derived := c.job.newComm(context, origin, members)
	derived.planner.forced = c.planner.forced
	return derived, nil
}

// originOf counts a Split, and names the communicator that it is to make for a
// colour. A rank knows that name even if it never learns the context. It takes the
// lock itself.
func (c *Comm) originOf(color int) uint64 {
	c.job.lock()
	defer c.job.unlock()
	c.splits++
	return hash(fmt.Sprint(c.context, c.splits, color))
}

// announceAbsence tells the ranks on which a Split has succeeded not to wait for
// this one. It takes the lock itself.
func (c *Comm) announceAbsence(origin uint64, err error) {
	c.job.lock()
	defer c.job.unlock()
	if j := c.job; len(j.comms) > 0 { // otherwise the end of its connections tells them
		j.onAbsent(j.miss(origin, "Split", err))
	}
}

// miss records that this rank will never have a communicator that others may make,
// and returns the notice that says so.
func (j *job) miss(origin uint64, call string, err error) notice {
	n := notice{kind: absent, rank: uint32(j.rank), call: origin}.withError(callFailed(call, err))
	j.agreements.missed[origin] = n
	j.replay(origin)
	return n
}

// callFailed is what other ranks are told of a Split or Shrink that has failed here. Of
// err's classes it keeps only that a death was the cause, so that they recover too.
func callFailed(call string, err error) error {
	told := fault.Newf(endpoint.ErrAborted, "its %s failed: %s", call, err.Error())
	if errors.Is(err, endpoint.ErrPeerFailed) {
		return fault.As(endpoint.ErrPeerFailed, told)
	}
	return told
}

func (j *job) onAbsent(n notice) {
	if _, heard := j.news.absent[n.call]; heard || len(j.news.absent) >= maxRemembered {
		return
	}
	j.news.absent[n.call] = n
	j.spread(n)
	for _, c := range j.comms {
		if c.origin == n.call {
			c.hearAbsent(n)
		}
	}
}

func (c *Comm) hearAbsent(n notice) {
	if rank := slices.Index(c.members, int(n.rank)); rank >= 0 {
		c.breakAll(&RankError{Rank: rank, Err: n.err()})
	}
}
