package worker_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// A stop nearly always catches the writer inside a copy, since every page that
// it touches is new. If it falls between two, the buffer must be safe.
func TestPeerIsStoppedWhileItWrites(t *testing.T) {
	t.Parallel()
	const size = 64 << 20
	byWrite := worker.WithSetting("RENDEZVOUS", "write")
	writer := workertest.NewRole(t, "writer", "shm", func(s *side) {
		s.Endpoint.ISend(1, bytes.Repeat([]byte{0xff}, size))
		requireEnd(s, endpoint.ErrPeerFailed)
	}, byWrite)

	for range 20 {
		s := writer.Connect(workertest.New(t, "shm", byWrite, withLiveness(briefLimit)))
		buf, err := mem.Alloc[byte](size)
		require.NoError(t, err)
		received := s.Worker.IRecv(buf, tagmatch.Tag(1))
		for buf[0] == 0 && !received.Test() {
			time.Sleep(100 * time.Microsecond)
		}
		s.Peer.Stop()
		if err = outcomeOf(s, received); err != nil {
			assertBlames(s, err, endpoint.ErrPeerFailed)
		}
		s.Endpoint.Abort()

		lost := errors.Is(err, endpoint.ErrBufferLost)
		if lost {
			require.NoError(t, mem.Free(buf))
			buf, err = mem.Alloc[byte](size)
			require.NoError(t, err)
		} else {
			clear(buf)
		}
		s.Peer.Continue()
		s.Peer.Wait()
		assert.Equal(t, -1, bytes.IndexByte(buf, 0xff), "the writer has reached memory that is in use")
		require.NoError(t, mem.Free(buf))
		if lost {
			return
		}
	}
	t.Fatal("no receive reported a lost buffer")
}
