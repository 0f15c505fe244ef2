package worker_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

type idleTenant struct{}

func (idleTenant) Notice(*peer.Conn, []byte) {}
func (idleTenant) Ended(*peer.Conn)          {}
func (idleTenant) Refuses(uint64) bool       { return false }
func (idleTenant) Lost(uint64, error)        {}

// givenUp returns a worker with a tenant, and another to which its connection
// has ended without ever having a link.
func givenUp(t *testing.T, lane string) (leased, other *worker.Worker) {
	t.Helper()
	leased, other = workertest.New(t, lane), workertest.New(t, lane)
	own, err := leased.Open(leased.Address())
	require.NoError(t, err)
	hub := (*peer.Conn)(own).Hub()
	hub.Lock()
	defer hub.Unlock()
	hub.Lease(idleTenant{})
	hub.Open(other.Address().Peer()).Fail(errors.New("it did not answer"))
	return leased, other
}

func TestDialerIsToldThatThePeerHasGivenUp(t *testing.T) {
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		leased, other := givenUp(t, lane)
		_, err := other.Connect(unhurried(t), leased.Address())
		assert.ErrorContains(t, err, "the peer has given up on this connection")
		assert.NotContains(t, err.Error(), "no lane works", "no other lane should be tried")
	})
}

func TestDialerIsToldThatAPeerWhichGaveUpIsClosing(t *testing.T) {
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		ctx := unhurried(t)
		leased, other := givenUp(t, lane)
		slow := workertest.New(t, lane)
		ep, err := leased.Connect(ctx, slow.Address())
		require.NoError(t, err)
		ep.ISend(1, make([]byte, bulky)) // keeps Close waiting
		closed := make(chan error, 1)
		go func() { closed <- leased.Close(ctx) }()
		require.ErrorIs(t, errorOf(leased.Accept(ctx)), endpoint.ErrClosed)

		assert.ErrorIs(t, errorOf(other.Connect(ctx, leased.Address())), endpoint.ErrPeerClosed)
		require.NoError(t, errorOf(slow.Recv(ctx, make([]byte, bulky), tagmatch.Any())))
		assert.NoError(t, <-closed)
	})
}

func TestNoEndpointForAConnectionThatNeverHadALink(t *testing.T) {
	leased, other := givenUp(t, "tcp")
	_, ok := leased.Endpoint(other.Address().Peer())
	assert.False(t, ok)
}
