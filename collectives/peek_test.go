package collectives_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestPeekLeavesAMessage(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 2, func(r rank) {
			if r.Rank() == 1 {
				require.NoError(r, r.Barrier(r.ctx))
				require.NoError(r, collectives.Send(r.ctx, r.Comm, []int32{1, 2, 3}, 0, 7))
				require.NoError(r, collectives.Send(r.ctx, r.Comm, []int32{4}, 0, 8))
				return
			}
			_, found, err := r.TryPeek(collectives.AnySource, collectives.AnyTag)
			require.NoError(r, err)
			require.False(r, found)
			require.NoError(r, r.Barrier(r.ctx))

			status, err := r.Peek(r.ctx, collectives.AnySource, collectives.AnyTag)
			require.NoError(r, err)
			assert.Equal(r, collectives.Status{Source: 1, Tag: 7, Count: 12}, status)
			again, found, err := r.TryPeek(1, 7)
			require.NoError(r, err)
			assert.True(r, found)
			assert.Equal(r, status, again)

			var m collectives.Message
			for found = false; !found; {
				m, found, err = r.TryProbe(1, 8)
				require.NoError(r, err)
			}
			got := make([]int32, 4)
			require.NoError(r, collectives.WaitAll(r.ctx, r.IRecv(mem.Of(got[:3]), 1, 7), m.IRecv(mem.Of(got[3:]))))
			assert.Equal(r, []int32{1, 2, 3, 4}, got)

			_, err = r.Peek(r.ctx, 1, collectives.AnyTag)
			blames(r, err, 1, endpoint.ErrPeerClosed)
			_, _, err = r.TryProbe(1, 0)
			blames(r, err, 1, endpoint.ErrPeerClosed)
		})
	})
}

func TestPeekWithNothingToSee(t *testing.T) {
	comms, ctx := local(t, 2)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_, err := comms[0].Peek(ended, 1, 5)
	require.ErrorContains(t, err, "no message came from rank 1")
	_, _, err = comms[0].TryPeek(2, 5)
	require.ErrorContains(t, err, "out of range")
	status, found, err := comms[0].TryPeek(collectives.NoRank, 5)
	require.NoError(t, err)
	assert.True(t, found)
	assert.Equal(t, collectives.NoRank, status.Source)

	go comms[1].Abort(nil)
	_, err = comms[0].Peek(ctx, collectives.AnySource, 5)
	blames(t, err, 1, endpoint.ErrAborted)
}

func TestTestAllCollectsNothing(t *testing.T) {
	comms, ctx := local(t, 1)
	c := comms[0]
	reqs := []collectives.Request{c.IRecv(mem.Buffer{}, 0, 1), {}, c.ISend(mem.Buffer{}, 0, 1), c.IRecv(mem.Buffer{}, 0, 2)}
	assert.False(t, collectives.TestAll(reqs...))
	require.NoError(t, collectives.Send[byte](ctx, c, nil, 0, 2))
	for !collectives.TestAll(reqs...) {
		require.NoError(t, ctx.Err())
	}
	assert.NoError(t, collectives.WaitAll(ctx, reqs...))
}
