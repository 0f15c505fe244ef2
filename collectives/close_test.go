package collectives_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

// blockedClose begins a Close of rank 0 that waits for rank 1 to receive.
func blockedClose(ctx context.Context, t *testing.T, c *collectives.Comm) <-chan error {
	t.Helper()
	c.ISendSync(mem.Of([]int{1}), 1, 0)
	result := make(chan error, 1)
	go func() { result <- c.Close(ctx) }()
	require.Eventually(t, func() bool {
		return errors.Is(collectives.Send(ctx, c, []int{}, 0, 0), endpoint.ErrClosed)
	}, testenv.Patience, time.Millisecond)
	return result
}

func TestSecondCloseWaitsForTheFirst(t *testing.T) {
	comms, ctx := local(t, 2)
	firstCtx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	first := blockedClose(firstCtx, t, comms[0])
	assert.ErrorIs(t, comms[0].Close(expired(t)), context.DeadlineExceeded)

	giveUp()
	err := comms[0].Close(ctx)
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, <-first, err)
}

func TestAbortFreesABlockedClose(t *testing.T) {
	comms, ctx := local(t, 2)
	first := blockedClose(ctx, t, comms[0])
	comms[0].Abort(errors.New("enough"))
	err := <-first
	blames(t, err, 0, endpoint.ErrAborted)
	assert.ErrorContains(t, err, "enough")

	_, err = collectives.Recv(ctx, comms[1], []int{0}, 0, 1)
	blames(t, err, 0, endpoint.ErrAborted)
	comms[1].Abort(nil)
	assert.NoError(t, comms[1].Close(ctx))
}
