package collectives_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

func TestLentScope(t *testing.T) {
	workertest.Each(t, workertest.AllLanes, func(t *testing.T, lane string) {
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
		defer cancel()
		comms, err := collectives.Local(ctx, 2, collectives.WithLanes(lane))
		require.NoError(t, err)
		a, b := comms[0], comms[1]
		defer a.Abort(nil)
		defer b.Abort(nil)
		for _, rank := range []int{-1, 2} {
			_, err := a.Endpoint(rank)
			assert.ErrorContains(t, err, "out of range")
		}
		toB, err := a.Endpoint(1)
		require.NoError(t, err)

		for _, size := range []int{8, 1 << 20} {
			// Each wildcard is posted while the other kind of message is sent.
			lent, own := make([]byte, size), make([]byte, size)
			inScope := b.Scope().IRecv(&worker.Receive{Selector: tagmatch.Any(), Buffer: mem.Of(lent)})
			byRank := b.IRecv(mem.Of(own), collectives.AnySource, collectives.AnyTag)
			require.NoError(t, collectives.WaitAll(ctx, a.IBarrier(), b.IBarrier(), a.ISend(mem.Of(workertest.Pattern(1, size)), 1, 0), byRank))
			workertest.RequireBytes(t, workertest.Pattern(1, size), own)

			byRank = b.IRecv(mem.Of(own), collectives.AnySource, collectives.AnyTag)
			sent := a.Scope().ISend(&worker.Send{To: toB, Buffer: mem.Of(workertest.Pattern(2, size))})
			require.NoError(t, endpoint.WaitAll(ctx, sent, inScope))
			workertest.RequireBytes(t, workertest.Pattern(2, size), lent)
			byRank.Cancel()
			_, err := byRank.Wait(ctx)
			require.ErrorIs(t, err, context.Canceled)
		}

		// A library may ask for an endpoint in a callback.
		op := a.Scope().StartOperation(nil)
		a.Scope().Schedule(func() {
			again, err := a.Endpoint(1)
			assert.Same(t, toB, again)
			op.Complete(err)
		})
		require.NoError(t, endpoint.WaitAll(ctx, op.Request()))

		posted := b.Scope().IRecv(&worker.Receive{Selector: tagmatch.Any()})
		a.Abort(errors.New("out of coffee"))
		_, err = posted.Wait(ctx)
		assert.ErrorContains(t, err, "out of coffee", "the scope ends when the communicator breaks")
		assert.Error(t, a.Scope().Send(ctx, &worker.Send{To: toB}))
	})
}
