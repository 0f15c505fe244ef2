package collectives

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

// hearOfFailure tells rank 0 of two that a rank has failed, as a third rank would.
func hearOfFailure(c *Comm, rank int) {
	const third, peerFailed = 2, 1
	c.job.input(func() {
		c.job.membership.Receive(third, membership.Notice{Kind: membership.KindFailed, Flags: peerFailed, Member: rank, Text: "peer failed"})
	})
}

func TestShrinkThatFailedBeforeItsCallBreaksTheCommunicator(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	comms, err := Local(ctx, 2, WithLanes("self"))
	require.NoError(t, err)
	for _, c := range comms {
		defer c.Abort(nil)
	}

	c := comms[0]
	pending := c.IRecv(mem.Of([]byte{0}), 1, 0)
	c.job.lock()
	hearOfFailure(c, 0)
	c.job.unlock()
	_, err = c.Shrink(ctx)
	require.ErrorContains(t, err, "given this one up for dead")
	require.ErrorContains(t, WaitAll(ctx, pending), "its Shrink failed")
}

// A third rank's word gives a rank up for dead while its connections live on.
func TestCloseIsConfirmedBetweenARankAndOneThatItHasGivenUp(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	comms, err := Local(ctx, 2, WithLanes("self"))
	require.NoError(t, err)
	for rank, c := range comms {
		c.job.lock()
		keeper, err := c.derive(1, 1, []int{0, 1}) // so that Close leaves the worker open
		c.job.unlock()
		require.NoError(t, err)
		defer keeper.Abort(context.Canceled)
		require.NoError(t, Send(ctx, c, []byte{1}, 1-rank, 0))
	}

	c := comms[0]
	c.job.lock()
	hearOfFailure(c, 1)
	c.job.unlock()
	for _, c := range comms {
		require.NoError(t, c.Close(ctx))
	}
}
