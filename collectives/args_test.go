package collectives_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestBadCollectiveFailsEveryRank(t *testing.T) {
	type (
		comm = *collectives.Comm
		req  = collectives.Request
	)
	ints := func(n int) mem.Buffer { return mem.Of(make([]int, n)) }
	floats, pairs, shared := mem.Of(make([]float32, 2)), mem.Of(make([][2]int, 2)), make([]int, 6)
	sum, ones := collectives.Sum, []int{1, 1, 1}
	for _, tc := range []struct {
		says string
		call func(c comm) req
	}{
		{"dst has 3 elements", func(c comm) req { return c.IAllReduce(ints(3), ints(2), sum) }},
		{"dst has 1 elements", func(c comm) req { return c.IReduce(ints(1), ints(2), sum, 1) }},
		{"dst has 0 elements", func(c comm) req { return c.IScan(mem.Buffer{}, ints(2), sum) }},
		{"needs exactly 6", func(c comm) req { return c.IAllGather(ints(7), ints(2)) }},
		{"needs exactly 6", func(c comm) req { return c.IGather(ints(5), ints(2), 1) }},
		{"needs exactly 6", func(c comm) req { return c.IScatter(ints(2), ints(5), 1) }},
		{"needs exactly 6", func(c comm) req { return c.IReduceScatter(ints(2), ints(2), sum) }},
		{"do not divide among 3", func(c comm) req { return c.IAllToAll(ints(4), ints(4)) }},
		{"dstCounts has 2 entries", func(c comm) req { return c.IAllGatherV(ints(2), ones[:2], ints(1)) }},
		{"src has 2 elements", func(c comm) req { return c.IAllGatherV(ints(3), ones, ints(2)) }},
		{"dstCounts[2] is -1", func(c comm) req { return c.IGatherV(ints(1), []int{1, 1, -1}, ints(1), 1) }},
		{"srcCounts[1]", func(c comm) req { return c.IScatterV(ints(0), ints(0), []int{math.MaxInt, math.MaxInt, 2}, 1) }},
		{"sends itself 2", func(c comm) req { return c.IAllToAllV(ints(3), ones, ints(3), []int{0, 2, 1}) }},
		{"root 3 is out of range", func(c comm) req { return c.IBroadcast(ints(1), 3) }},
		{"root -1 is out of range", func(c comm) req { return c.IReduce(ints(1), ints(1), sum, collectives.NoRank) }},
		{"overlap", func(c comm) req { return c.IAllReduce(mem.Of(shared[1:]), mem.Of(shared[:5]), sum) }},
		{"overlap", func(c comm) req { return c.IAllGather(mem.Of(shared), mem.Of(shared[:2])) }},
		{"overlap", func(c comm) req { return c.IReduceScatter(mem.Of(shared[4:]), mem.Of(shared), sum) }},
		{"overlap", func(c comm) req {
			return c.IAllToAllV(mem.Of(shared), []int{1, 2, 3}, mem.Of(shared), []int{3, 2, 1})
		}},
		{"of type float32", func(c comm) req { return c.IAllReduce(ints(2), floats, sum) }},
		{"for integers", func(c comm) req { return c.IAllReduce(floats, floats, collectives.BitXor) }},
		{"is for numbers", func(c comm) req { return c.IAllReduce(pairs, pairs, sum) }},
		{"is for elements of type collectives.Loc, not int", func(c comm) req { return c.IAllReduce(ints(2), ints(2), collectives.MinLoc) }},
		{"zero Op", func(c comm) req { return c.IAllReduce(ints(2), ints(2), collectives.Op{}) }},
		{"cannot use Avg", func(c comm) req { return c.IScan(ints(2), ints(2), collectives.Avg) }},
		{"cannot use Avg", func(c comm) req { return c.IExScan(ints(2), ints(2), collectives.Avg) }},
		{"is for uint64", func(c comm) req { return c.IScan(ints(2), ints(2), elementwise("compose", false, compose)) }},
		{"nil function", func(c comm) req { return c.IScan(ints(2), ints(2), collectives.NewOp[int]("none", true, nil)) }},
		{"pointer", func(c comm) req { return c.IBroadcast(mem.Of([]*int{nil}), 0) }},
	} {
		t.Run(tc.says, func(t *testing.T) {
			comms, ctx := local(t, 3)
			waiting := comms[0].IBarrier()
			assert.ErrorContains(t, collectives.WaitAll(ctx, tc.call(comms[1])), tc.says)
			for _, err := range []error{collectives.WaitAll(ctx, waiting), comms[1].Barrier(ctx), comms[2].Barrier(ctx)} {
				assert.ErrorContains(t, err, "rank 1: ")
				assert.ErrorContains(t, err, tc.says)
			}
		})
	}
}

func TestBadColourFailsEveryRank(t *testing.T) {
	comms, ctx := local(t, 3)
	each(comms, func(c *collectives.Comm) {
		child, err := c.Split(ctx, -c.Rank(), 0)
		assert.Nil(t, child)
		assert.ErrorContains(t, err, "-2 is negative")
	})
}

// Split gives a nil communicator to a rank that opts out.
func TestNilCommunicatorIsAnError(t *testing.T) {
	var c *collectives.Comm
	ctx, buf := t.Context(), []int{1}
	_, splitErr := c.Split(ctx, 0, 0)
	_, hostErr := c.SplitByHost(ctx)
	for _, err := range []error{
		splitErr, hostErr, c.SetAlgorithm("ring"), collectives.AllReduce(ctx, c, buf, buf, collectives.Sum),
		collectives.WaitAll(ctx, c.IBroadcast(mem.Of(buf), 0)), collectives.BatchSendRecv(ctx, c, collectives.SendTo(mem.Of(buf), 0, 0)),
	} {
		assert.ErrorContains(t, err, "the communicator is nil")
	}
}

func TestBuffersOfNoBytes(t *testing.T) {
	for name, call := range map[string]func(ctx context.Context, c *collectives.Comm) error{
		"zero Buffers": func(ctx context.Context, c *collectives.Comm) error {
			return collectives.WaitAll(ctx, c.IBroadcast(mem.Buffer{}, 0), c.IAllGather(mem.Buffer{}, mem.Buffer{}),
				c.IAllReduce(mem.Buffer{}, mem.Buffer{}, collectives.Sum))
		},
		"nil slices": func(ctx context.Context, c *collectives.Comm) error {
			return collectives.AllReduce[float32](ctx, c, nil, nil, collectives.Avg)
		},
		"empty structs": func(ctx context.Context, c *collectives.Comm) error {
			return collectives.AllGather(ctx, c, make([]struct{}, 6), make([]struct{}, 2))
		},
	} {
		t.Run(name, func(t *testing.T) {
			comms, ctx := local(t, 3)
			each(comms, func(c *collectives.Comm) { assert.NoError(t, call(ctx, c)) })
		})
	}
}
