package collectives_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestLongAverageIntoAStridedBuffer(t *testing.T) {
	const count = 200_001
	comms, ctx := local(t, 3)
	want := make([]uint32, count)
	for i := range want {
		want[i] = uint32(i + 1)
	}
	each(comms, func(c *collectives.Comm) {
		src, dst := make([]uint32, count), spaced(make([]uint32, count))
		for i := range src {
			src[i] = uint32(i + c.Rank())
		}
		assert.NoError(t, collectives.WaitAll(ctx, c.IAllReduce(mem.Strided(dst, count, 1, 2), mem.Of(src), collectives.Avg)))
		assert.NoError(t, collectives.AllReduce(ctx, c, src, src, collectives.Avg))
		assert.True(t, slices.Equal(want, src))
		assert.True(t, slices.Equal(spaced(want), dst))
	})
}

// With one rank, an average in place is nothing but its division. That can be
// cancelled only if it lets go of the lock. It may also win the race, so we repeat.
func TestLongAverageCanBeCancelled(t *testing.T) {
	comms, ctx := local(t, 1)
	buf := mem.Of(make([]int32, 1<<20))
	for range 100 {
		req := twins(ctx, t, comms)[0].IAllReduce(buf, buf, collectives.Avg)
		req.Cancel()
		if _, err := req.Wait(ctx); err != nil {
			require.ErrorIs(t, err, context.Canceled)
			return
		}
	}
	t.Fatal("it was always over before it could be cancelled")
}

func TestAbortDuringALongAverage(t *testing.T) {
	comms, ctx := local(t, 1)
	buf := mem.Of(make([]int32, 1<<22))
	req := comms[0].IAllReduce(buf, buf, collectives.Avg)
	comms[0].Abort(nil)
	if _, err := req.Wait(ctx); err != nil { // unless it had won the race
		assert.ErrorIs(t, err, endpoint.ErrAborted)
	}
}

// The root's data is packed at the start, so clearing it shows any later write.
func TestBroadcastOnlyReadsTheRootsStridedBuffer(t *testing.T) {
	comms, ctx := local(t, 2, collectives.WithSetting("TAGWIRE_EAGER_LIMIT", "0"))
	sent, got := []int{1, 0, 2, 0}, make([]int, 2)
	root := comms[0].IBroadcast(mem.Strided(sent, 2, 1, 2), 0)
	clear(sent)
	require.NoError(t, collectives.WaitAll(ctx, root, comms[1].IBroadcast(mem.Of(got), 0)))
	assert.Equal(t, [][]int{{0, 0, 0, 0}, {1, 2}}, [][]int{sent, got})
}
