package collectives_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestLastRankReceivesItsOwnMessagesFromAnySource(t *testing.T) {
	comms, ctx := local(t, 2)
	last := comms[0]
	require.NoError(t, comms[1].Close(ctx))

	for _, size := range []int{1, 1 << 10, 1 << 20, 1} {
		// Only a receive that nothing can match fails, and it spoils no later one.
		_, err := collectives.Recv(ctx, last, []byte{}, collectives.AnySource, 0)
		require.ErrorIs(t, err, endpoint.ErrPeerClosed)

		send := last.ISend(mem.Of(make([]byte, size)), 0, 0)
		status, err := collectives.Recv(ctx, last, make([]byte, size), collectives.AnySource, 0)
		require.NoError(t, err)
		require.Equal(t, size, status.Count)
		require.NoError(t, collectives.WaitAll(ctx, send))
	}
}
