package collectives_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestShrinkLeavesPendingRequestsOfAHealthyCommunicatorAlone(t *testing.T) {
	comms, ctx := local(t, 3)
	each(comms, func(c *collectives.Comm) {
		right, left := (c.Rank()+1)%3, (c.Rank()+2)%3
		long, got := make([]int, 1<<16), make([]int, 1<<16)
		long[len(long)-1] = c.Rank()
		send, barrier := c.ISend(mem.Of(long), right, 0), c.IBarrier()
		assert.NoError(t, shrinks(ctx, t, c, c, 0, 1, 2).Close(ctx))
		assert.NoError(t, collectives.WaitAll(ctx, c.IRecv(mem.Of(got), left, 0), send, barrier))
		assert.Equal(t, left, got[len(got)-1])
		assert.NoError(t, c.Close(ctx))
	})
}

func TestShrinkAfterAMismatch(t *testing.T) {
	comms, ctx := local(t, 5)
	each(comms, func(c *collectives.Comm) {
		data := make([]int32, 1<<15+c.Rank()%2)
		assert.ErrorIs(t, collectives.AllReduce(ctx, c, data, data, collectives.Sum), collectives.ErrMismatch)
		assert.NoError(t, shrinks(ctx, t, c, c, upTo(5)...).Close(ctx))
		assert.NoError(t, c.Close(ctx))
	})
}

func TestShrinksFromSeveralGoroutines(t *testing.T) {
	const size, closer, aborter = 40, 0, 17
	comms, ctx := local(t, size)
	each(comms, func(first *collectives.Comm) {
		half, err := first.Split(ctx, first.Rank()%2, 0)
		require.NoError(t, err)
		defer half.Abort(nil)
		assert.NoError(t, first.Barrier(ctx))
		switch first.Rank() {
		case closer:
			assert.NoError(t, half.Close(ctx))
			assert.NoError(t, first.Close(ctx))
			return
		case aborter:
			half.Abort(nil)
			assert.NoError(t, first.Close(ctx))
			return
		}
		var wg sync.WaitGroup
		var successes atomic.Int32
		for _, c := range []*collectives.Comm{first, half, first, half} {
			wg.Go(func() {
				shrunk, err := c.Shrink(ctx)
				if err != nil {
					assert.ErrorContains(t, err, "has called Shrink")
					return
				}
				successes.Add(1)
				assert.Equal(t, c.Size()*(size-2)/size, shrunk.Size())
				assert.NoError(t, shrunk.Barrier(ctx))
				assert.NoError(t, shrunk.Close(ctx))
			})
		}
		wg.Wait()
		assert.EqualValues(t, 2, successes.Load())
		assert.NoError(t, half.Close(ctx))
		assert.NoError(t, first.Close(ctx))
	})
}

func TestShrinkOfANilOrClosedCommunicator(t *testing.T) {
	comms, ctx := local(t, 3)
	_, err := (*collectives.Comm)(nil).Shrink(ctx)
	assert.ErrorContains(t, err, "the communicator is nil")

	defer time.AfterFunc(10*time.Millisecond, func() { _ = comms[0].Close(ctx) }).Stop()
	for range 2 { // the close comes during the first, as a rule
		_, err = comms[0].Shrink(ctx)
		assert.ErrorIs(t, err, endpoint.ErrClosed)
	}
	each(comms[1:], func(c *collectives.Comm) { assert.NoError(t, shrinks(ctx, t, c, c, 1, 2).Close(ctx)) })
}

// Each rank in turn calls Shrink and runs out of time, and so is not late to the next.
func TestShrinkOutOfTimeNamesOnlyRanksThatStillLag(t *testing.T) {
	t.Parallel()
	comms, ctx := local(t, 3)
	expired, cancel := context.WithTimeout(ctx, 0)
	defer cancel()
	for _, c := range comms[:2] {
		_, err := c.Shrink(expired)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotContains(t, err.Error(), fmt.Sprint("rank ", c.Rank(), " has not begun"))
		assert.ErrorContains(t, err, "rank 2 has not begun it")
	}
	assert.NoError(t, shrinks(ctx, t, comms[2], comms[2], 2).Close(ctx))
}
