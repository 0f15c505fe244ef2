package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

var errNoContext = errors.New("this rank has made as many communicators as its share of the 2^31 contexts allows")

// A bid is what each rank brings to a split.
type bid struct{ Color, Key, Context int64 }

// Split is a collective that makes a communicator for each colour, of the ranks
// that gave it, in order of key and then of rank. A rank whose colour is NoRank
// joins none and gets nil; other colours are not negative.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	if c == nil {
		return nil, errNoComm
	}
	offered, invalid := c.world.offerContext()
	if color < 0 && color != NoRank {
		invalid = fmt.Errorf("colour %d is negative and is not NoRank", color)
	}
	bids := make([]bid, c.Size())
	bids[c.rank] = bid{int64(color), int64(key), offered}
	a := args{kind: schedule.AllGather, dstBuf: mem.Of(bids), srcBuf: mem.Of(bids[c.rank:][:1]), invalid: invalid}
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
	return c.derive(bids[ranks[0]].Context, ranks)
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
// splits of different communicators can overlap in time. It takes the lock itself.
func (w *world) offerContext() (int64, error) {
	w.hub.Lock()
	defer w.hub.Unlock()
	offered := 1 + int64(w.rank) + int64(w.contextsOffered)*int64(len(w.members))
	if offered > math.MaxInt32 {
		return 0, errNoContext
	}
	w.contextsOffered++
	return offered, nil
}

// derive makes a communicator of some of c's ranks. It takes the lock itself.
func (c *Comm) derive(context int64, ranks []int) (*Comm, error) {
	members := make([]int, len(ranks))
	for i, rank := range ranks {
		members[i] = c.members[rank]
	}
	c.hub.Lock()
	defer c.hub.Unlock()
	_, retired := c.world.retired[uint32(context)]
	switch {
	case c.closed:
		return nil, c.refusal
	case context < 1 || context > math.MaxInt32 || retired || c.world.byContext[uint32(context)] != nil:
		return nil, &RankError{Rank: ranks[0], Err: fmt.Errorf("it offered context %d, which cannot be used", context)}
	}
	derived := c.world.newComm(uint32(context), members)
	derived.planner.forced = c.planner.forced
	return derived, nil
}
