package worker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

func TestAWorkerThatOnlyDials(t *testing.T) {
	workertest.Each(t, []string{"self", "shm", "tcp", "quic"}, func(t *testing.T, lane string) {
		pipe := testenv.Alone(t)
		client := &side{TB: t, Pipe: pipe, Worker: workertest.New(t, lane, worker.WithDialOnly())}
		server := &side{TB: t, Pipe: pipe, Worker: workertest.New(t, lane)}
		assert.Nil(t, client.Worker.ListenAddr())

		_, err := server.Worker.Connect(pipe.Context(), client.Worker.Address())
		require.ErrorIs(t, err, endpoint.ErrPeerFailed)
		require.ErrorContains(t, err, "WithDialOnly")

		connectSide(client, server.Worker.Address())
		connectSide(server, client.Worker.Address())
		assert.Equal(t, []string{lane}, client.Endpoint.Lanes())
		client.Send(1, []byte("question"))
		server.Expect(1, []byte("question"))
		server.Send(2, []byte("answer"))
		client.Expect(2, []byte("answer"))
	})
}
