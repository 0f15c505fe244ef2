package bench

import (
	"context"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/schedule"
)

// A collective holds what a collective's test needs in addition to its step.
type collective struct {
	kind    schedule.Kind
	reduces bool // it sums float32 values, where the others move bytes
	blocks  bool // a size is shared out in one block for each rank

	// bus returns the bytes that must cross the busiest link for each byte of the size, among
	// n ranks. It makes bandwidths comparable between rank counts.
	bus func(n float64) float64
	// wrong counts the elements that one step has left wrong on this rank.
	wrong func(*trial) int
}

const float32Size = 4

func busWhole(float64) float64         { return 1 }
func busOthers(n float64) float64      { return (n - 1) / n }
func busOthersTwice(n float64) float64 { return 2 * (n - 1) / n }

func allReduce(ctx context.Context, t *trial) error {
	if g := t.gpu; g != nil {
		return wait(ctx, t.comm.IAllReduce(g.sums.first(len(t.sums)), g.terms.first(len(t.terms)), collectives.Sum))
	}
	return collectives.AllReduce(ctx, t.comm, t.sums, t.terms, collectives.Sum)
}

func wrongAllReduce(t *trial) int { return wrongSums(t.sums, t.ranks, 0) }

func reduceScatter(ctx context.Context, t *trial) error {
	block := len(t.terms) / t.ranks
	if g := t.gpu; g != nil {
		return wait(ctx, t.comm.IReduceScatter(g.sums.first(block), g.terms.first(block*t.ranks), collectives.Sum))
	}
	return collectives.ReduceScatter(ctx, t.comm, t.sums[:block], t.terms[:block*t.ranks], collectives.Sum)
}

func wrongReduceScatter(t *trial) int {
	block := len(t.terms) / t.ranks
	return wrongSums(t.sums[:block], t.ranks, t.rank*block)
}

// broadcast changes the root at each step, so that no rank can run ahead.
func broadcast(ctx context.Context, t *trial) error {
	t.root = (t.root + 1) % t.ranks
	if g := t.gpu; g != nil {
		return wait(ctx, t.comm.IBroadcast(g.out.first(t.size), t.root))
	}
	return collectives.Broadcast(ctx, t.comm, t.out, t.root)
}

// primeBroadcast refills each rank's buffer with its own pattern.
func primeBroadcast(t *trial) { fill(t.out, t.rank) }

func wrongBroadcast(t *trial) int { return wrongBytes(t.out, t.root, 0) }

func allGather(ctx context.Context, t *trial) error {
	block := t.size / t.ranks
	if g := t.gpu; g != nil {
		return wait(ctx, t.comm.IAllGather(g.in.first(block*t.ranks), g.out.first(block)))
	}
	return collectives.AllGather(ctx, t.comm, t.in[:block*t.ranks], t.out[:block])
}

func wrongAllGather(t *trial) int { return wrongBlocks(t, 0) }

func allToAll(ctx context.Context, t *trial) error {
	whole := t.size / t.ranks * t.ranks
	if g := t.gpu; g != nil {
		return wait(ctx, t.comm.IAllToAll(g.in.first(whole), g.out.first(whole)))
	}
	return collectives.AllToAll(ctx, t.comm, t.in[:whole], t.out[:whole])
}

func wrongAllToAll(t *trial) int { return wrongBlocks(t, t.rank) }

// wrongBlocks counts the wrong bytes where each rank should have sent this one its
// ith block.
func wrongBlocks(t *trial, i int) (wrong int) {
	block := t.size / t.ranks
	for rank := range t.ranks {
		wrong += wrongBytes(t.in[rank*block:][:block], rank, i*block)
	}
	return wrong
}

func barrier(ctx context.Context, t *trial) error { return t.comm.Barrier(ctx) }

// describe runs one step into cleared buffers, and returns the columns for a step
// that takes so many seconds.
func (c *collective) describe(ctx context.Context, t *trial, test Test, seconds float64) (*Details, error) {
	if err := t.freshStep(ctx, test); err != nil {
		return nil, err
	}
	d := &Details{Type: "none", Op: "none", Algorithm: t.comm.LastAlgorithm()}
	if c.kind == schedule.Barrier {
		return d, nil
	}

	elemSize, blocks := 1, 1
	d.Type = "uint8"
	if c.reduces {
		d.Type, d.Op, elemSize = "float32", "sum", float32Size
	}
	if c.blocks {
		blocks = t.ranks
	}
	d.Count = t.size / elemSize / blocks
	d.AlgBandwidth = float64(d.Count*elemSize*blocks) / seconds / 1e9
	d.BusBandwidth = d.AlgBandwidth * c.bus(float64(t.ranks))

	wrong := []int{c.wrong(t)}
	err := collectives.AllReduce(ctx, t.comm, wrong, wrong, collectives.Sum)
	d.Wrong = wrong[0]
	return d, err
}
