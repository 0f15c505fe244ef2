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

func scopeOf(t *testing.T, c *collectives.Comm) *worker.Scope {
	t.Helper()
	scope, err := c.Scope()
	require.NoError(t, err)
	return scope
}

func TestLibraryReceiveFromAnySourceFailsWhenAllOthersHaveClosed(t *testing.T) {
	comms, ctx := local(t, 3)
	scope := scopeOf(t, comms[0])
	pending := scope.IRecv(&worker.Receive{Selector: tagmatch.Any()})
	require.NoError(t, comms[1].Close(ctx))
	assert.False(t, pending.Test(), "rank 2 may still send")
	require.NoError(t, comms[2].Close(ctx))
	_, err := pending.Wait(ctx)
	assert.ErrorIs(t, err, endpoint.ErrPeerClosed)
}

func TestClosedCommunicatorGivesNoScopeOrEndpoint(t *testing.T) {
	comms, ctx := local(t, 2)
	c := comms[0]
	_, err := c.Endpoint(1)
	require.NoError(t, err)
	require.NoError(t, c.Close(ctx))
	_, err = c.Scope()
	assert.ErrorIs(t, err, endpoint.ErrClosed)
	for rank := range 2 {
		_, err = c.Endpoint(rank)
		assert.ErrorIs(t, err, endpoint.ErrClosed, "rank %d", rank)
	}
}

func TestLibraryScope(t *testing.T) {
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
		scopeA, scopeB := scopeOf(t, a), scopeOf(t, b)
		toB, err := a.Endpoint(1)
		require.NoError(t, err)

		for _, size := range []int{8, 1 << 20} {
			// Each wildcard is posted while the other kind of message is sent.
			lent, own := make([]byte, size), make([]byte, size)
			inScope := scopeB.IRecv(&worker.Receive{Selector: tagmatch.Any(), Buffer: mem.Of(lent)})
			byRank := b.IRecv(mem.Of(own), collectives.AnySource, collectives.AnyTag)
			require.NoError(t, collectives.WaitAll(ctx, a.IBarrier(), b.IBarrier(), a.ISend(mem.Of(workertest.Pattern(1, size)), 1, 0), byRank))
			workertest.RequireBytes(t, workertest.Pattern(1, size), own)

			byRank = b.IRecv(mem.Of(own), collectives.AnySource, collectives.AnyTag)
			sent := scopeA.ISend(&worker.Send{To: toB, Buffer: mem.Of(workertest.Pattern(2, size))})
			require.NoError(t, endpoint.WaitAll(ctx, sent, inScope))
			workertest.RequireBytes(t, workertest.Pattern(2, size), lent)
			byRank.Cancel()
			_, err := byRank.Wait(ctx)
			require.ErrorIs(t, err, context.Canceled)
		}

		// A library may ask for an endpoint in a callback.
		op := scopeA.StartOperation(nil)
		scopeA.Schedule(func() {
			again, err := a.Endpoint(1)
			assert.Same(t, toB, again)
			op.Complete(err)
		})
		require.NoError(t, endpoint.WaitAll(ctx, op.Request()))

		posted := scopeB.IRecv(&worker.Receive{Selector: tagmatch.Any()})
		a.Abort(errors.New("out of coffee"))
		_, err = posted.Wait(ctx)
		assert.ErrorContains(t, err, "out of coffee", "the scope ends when the communicator breaks")
		assert.Error(t, scopeA.Send(ctx, &worker.Send{To: toB}))
	})
}
