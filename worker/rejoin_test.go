package worker_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// givenUp returns a worker that lets no peer rejoin, and another to which its connection
// has ended without ever having a link.
func givenUp(t *testing.T, lane string) (final, other *worker.Worker) {
	t.Helper()
	final, other = workertest.New(t, lane, worker.WithoutRejoin()), workertest.New(t, lane)
	own, err := final.Open(final.Address())
	require.NoError(t, err)
	hub := core.SessionOf(own).Worker()
	hub.Lock()
	defer hub.Unlock()
	hub.Open(other.Address().Peer()).Fail(errors.New("it did not answer"))
	return final, other
}

func TestDialerIsToldThatThePeerHasGivenUp(t *testing.T) {
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		final, other := givenUp(t, lane)
		_, err := other.Connect(unhurried(t), final.Address())
		assert.ErrorContains(t, err, "the peer has given up on this connection")
		assert.NotContains(t, err.Error(), "no lane works", "no other lane should be tried")
	})
}

func TestDialerIsToldThatAPeerWhichGaveUpIsClosing(t *testing.T) {
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		ctx := unhurried(t)
		final, other := givenUp(t, lane)
		slow := workertest.New(t, lane)
		ep, err := final.Connect(ctx, slow.Address())
		require.NoError(t, err)
		ep.ISend(1, make([]byte, bulky)) // keeps Close waiting
		closed := make(chan error, 1)
		go func() { closed <- final.Close(ctx) }()
		require.ErrorIs(t, errorOf(final.Accept(ctx)), endpoint.ErrClosed)

		assert.ErrorIs(t, errorOf(other.Connect(ctx, final.Address())), endpoint.ErrPeerClosed)
		require.NoError(t, errorOf(slow.Recv(ctx, make([]byte, bulky), tagmatch.Any())))
		assert.NoError(t, <-closed)
	})
}

func TestNoEndpointForAConnectionThatNeverHadALink(t *testing.T) {
	final, other := givenUp(t, "tcp")
	_, ok := final.Endpoint(other.Address().Peer())
	assert.False(t, ok)
}
