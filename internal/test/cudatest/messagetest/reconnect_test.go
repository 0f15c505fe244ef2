package messagetest

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

// A fuse is a writer that fails once, when it and the others that share left have taken that many bytes.
type fuse struct {
	to   io.Writer
	left *atomic.Int64
}

func (f fuse) Write(b []byte) (int, error) {
	after := f.left.Add(-int64(len(b)))
	if before := after + int64(len(b)); before > 0 && after <= 0 {
		n, _ := f.to.Write(b[:before-1])
		return n, io.ErrClosedPipe
	}
	return f.to.Write(b)
}

// cuttingProxy forwards a loopback port to target, through fuses. It returns the host and port.
func cuttingProxy(t *testing.T, target string, left *atomic.Int64) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var all sync.WaitGroup
	forward := func(to, from net.Conn) {
		all.Go(func() {
			_, _ = io.Copy(fuse{to, left}, from)
			to.Close()
			from.Close()
		})
	}
	all.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", target); err == nil {
				forward(near, far)
				forward(far, near)
			} else {
				near.Close()
			}
		}
	})
	t.Cleanup(func() {
		listener.Close()
		all.Wait()
	})
	return listener.Addr().String()
}

// The short counts cut the frames around a read by the cuda lane, and the long ones staged pieces.
func TestAMessageOutlivesACut(t *testing.T) {
	each(t, []way{{"tcp", false}, {"tcp", true}}, func(t *testing.T, _ *cudatest.Machine, w way) {
		pipe := testenv.Alone(t)
		secret, lanes := worker.WithSecret([]byte("a secret for the test")), worker.WithLanes(w.lanes()...)
		server := workertest.New(t, "tcp", secret, lanes)
		var left atomic.Int64
		proxy := cuttingProxy(t, server.ListenAddr().String(), &left)
		client := workertest.New(t, "tcp", secret, lanes, worker.WithDialOnly())
		near, err := client.Dial(pipe.Context(), proxy)
		require.NoError(t, err)
		far, err := server.Accept(pipe.Context())
		require.NoError(t, err)
		sender := newSide(&workertest.Side{TB: t, Pipe: pipe, Worker: client, Endpoint: near})
		receiver := newSide(&workertest.Side{TB: t, Pipe: pipe, Worker: server, Endpoint: far})

		for i, at := range []int64{0, 1, 30, 60, 90, 120, 150, 180, long / 3, long - 1000} {
			want := workertest.Pattern(uint64(i), long)
			from, into := sender.load(want), receiver.zeros(long)
			left.Store(at)
			sent, received := from.send(1), into.recv(1)
			receiver.Wait(received)
			sender.Wait(sent)
			workertest.RequireBytes(t, want, into.read())
		}
		require.Greater(t, client.Snapshot().Endpoints[0].Reconnects, 3)
		require.NoError(t, near.Close(pipe.Context()))
	})
}
