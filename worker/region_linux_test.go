package worker_test

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// With the owner stopped, only loads and stores or an adapter can reach its memory.
func TestRegionIsReachedWithoutItsOwner(t *testing.T) {
	t.Parallel()
	workertest.Each(t, []string{"shm"}, func(t *testing.T, lane string) {
		const size = 1 << 20
		s := pair(t, lane, func(s *side) {
			expose(s, workertest.Alloc(s, size), worker.ReadWrite)
			s.Await("done")
		})
		remote, got := open(s), make([]byte, size)
		s.Peer.Stop()
		require.NoError(t, remote.Put(s.Context(), 0, pattern(1, size)))
		require.NoError(t, remote.Flush(s.Context()))
		require.NoError(t, remote.Get(s.Context(), 0, got))
		workertest.RequireBytes(t, pattern(1, size), got)
		if lane == "shm" {
			require.NoError(t, errorOf(remote.FetchAdd(s.Context(), 0, 1)))
		}
		s.Peer.Continue()
		s.Reach("done")
	})
}

// A stop nearly always catches the writer inside a copy. If it falls between two, the memory must be safe.
func TestRegionWriterIsStoppedOrKilled(t *testing.T) {
	t.Parallel()
	const size = 4 << 20
	writer := workertest.NewRole(t, "writer", "shm", func(s *side) {
		remote, data := open(s), bytes.Repeat([]byte{0xff}, size-8)
		var err error
		for err == nil {
			err = remote.PutSignal(s.Context(), 8, data, 0)
		}
		require.ErrorIs(s, err, endpoint.ErrNoRegion)
	})
	// caught stops a writer, and reports whether Close found it in the middle of a write.
	caught := func() (s *side, region *worker.Region, data []byte, writing bool) {
		s = writer.Connect(workertest.New(t, "shm"))
		data, err := mem.Alloc[byte](size)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, mem.Free(data)) })
		region = expose(s, data, worker.ReadWrite)
		require.NoError(t, errorOf(region.Wait(s.Context(), 0, 2)))
		s.Peer.Stop()
		err = region.Close(endedContext())
		if err != nil {
			assertBlames(s, err, endpoint.ErrBufferLost)
		}
		return s, region, data, errors.Is(err, endpoint.ErrBufferLost)
	}

	for _, killed := range []bool{false, true} {
		writing := false
		for try := 0; !writing; try++ {
			require.Less(t, try, 20, "no writer was stopped within a write")
			var s *side
			var region *worker.Region
			var data []byte
			s, region, data, writing = caught()
			if killed {
				s.Peer.Kill()
				require.NoError(t, region.Close(context.Background()))
				continue
			}
			s.Peer.Continue()
			require.NoError(t, region.Close(s.Context()))
			clear(data)
			s.Peer.Wait()
			assert.Equal(t, -1, bytes.IndexByte(data, 0xff), "the writer has reached the region after its close")
		}
	}
}
