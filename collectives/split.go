package collectives

import (
	"cmp"
	"context"
	"fmt"
	"runtime/trace"
	"slices"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// A splitChoice is what each rank contributes to the AllGather of a Split.
type splitChoice struct {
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
	j := c.job
	j.lock()
	origin := c.group.BeginSplit(color)
	offered, invalid := j.membership.OfferContext()
	j.unlock()
	child, err := c.split(ctx, splitChoice{int64(color), int64(key), offered}, origin, invalid)
	if err != nil && color >= 0 {
		j.lock()
		defer j.unlock()
		j.input(func() { j.membership.SplitFailed(origin, err) })
	}
	return child, err
}

func (c *Comm) split(ctx context.Context, own splitChoice, origin uint64, invalid error) (*Comm, error) {
	color := own.Color
	if color < 0 && color != NoRank {
		invalid = fmt.Errorf("colour %d is negative and is not NoRank", color)
	}
	choices := make([]splitChoice, c.Size())
	choices[c.rank] = own
	a := args{kind: schedule.AllGather, dstBuf: mem.Of(choices), srcBuf: mem.Of(choices[c.rank:][:1]), invalid: invalid, partOf: partOfSplit}
	if err := c.do(ctx, &a); err != nil {
		return nil, fmt.Errorf("splitting: %w", err)
	}
	if color == NoRank {
		return nil, nil
	}

	var ranks []int
	for rank, choice := range choices {
		if choice.Color == color {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(choices[a].Key, choices[b].Key) })
	c.job.lock()
	defer c.job.unlock()
	return c.derive(choices[ranks[0]].Context, origin, ranks)
}

// Dup is a Split that makes one communicator of the same ranks in the same order. Its traffic is
// apart from c's, so it suits a library, or a goroutine that makes collectives of its own.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) { return c.Split(ctx, 0, 0) }

// SplitByHost is a Split that makes a communicator for each host.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	if c == nil {
		return nil, errNoComm
	}
	return c.Split(ctx, c.machine.Hosts[c.rank], 0)
}

// derive makes a communicator of some of c's ranks.
func (c *Comm) derive(context, origin uint64, ranks []int) (child *Comm, err error) {
	if c.closed {
		return nil, c.refusal
	}
	c.job.input(func() { _, err = c.group.Derive(context, origin, ranks) })
	if err != nil {
		return nil, publicError(err)
	}
	return c.job.comms[context], nil
}
