package collectives_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestProbeClaimsAMessage(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 2, func(r rank) {
			if r.Rank() == 1 {
				require.NoError(r, collectives.Send(r.ctx, r.Comm, []int32{1, 2, 3}, 0, 7))
				require.NoError(r, collectives.Send(r.ctx, r.Comm, []int32{4}, 0, 7))
				return
			}
			m, err := r.Probe(r.ctx, collectives.AnySource, collectives.AnyTag)
			require.NoError(r, err)
			assert.Equal(r, [3]int{1, 7, 12}, [3]int{m.Source, m.Tag, m.Len})

			got := make([]int32, 4)
			_, err = collectives.Recv(r.ctx, r.Comm, got[3:], 1, 7)
			require.NoError(r, err)
			status, err := m.IRecv(mem.Of(got[:3])).Wait(r.ctx)
			require.NoError(r, err)
			assert.Equal(r, collectives.Status{Source: 1, Tag: 7, Count: 3}, status)
			assert.Equal(r, []int32{1, 2, 3, 4}, got)
		})
	})
}

func TestProbeWithNothingToClaim(t *testing.T) {
	comms, ctx := local(t, 2)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	m, err := comms[0].Probe(ended, 1, 5)
	require.ErrorIs(t, err, context.Canceled)
	_, err = m.IRecv(mem.Buffer{}).Wait(ctx)
	require.ErrorContains(t, err, "did not come from Probe")

	_, err = comms[0].Probe(ctx, 2, 5)
	require.ErrorContains(t, err, "out of range")

	m, err = comms[0].Probe(ctx, collectives.NoRank, 5)
	require.NoError(t, err)
	status, err := m.IRecv(mem.Buffer{}).Wait(ctx)
	require.NoError(t, err)
	assert.Equal(t, collectives.NoRank, status.Source)
}
