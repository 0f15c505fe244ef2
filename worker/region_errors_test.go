package worker_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

func TestRegionRefusesBadAccessesAndTouchesNothing(t *testing.T) {
	everyRegion(t, func(t *testing.T, lane string, alloc allocator) {
		s := pair(t, lane, func(s *side) {
			data := workertest.Fill(alloc(s, 64), 1)
			expose(s, data[16:32], worker.ReadWrite)
			expose(s, data[32:48], worker.ReadOnly)
			expose(s, data[49:], worker.ReadWrite)
			s.Expect(1, nil)
			workertest.RequireBytes(s, pattern(1, 64), data)
			s.Meet("checked")
		})
		ctx, buf := s.Context(), make([]byte, 8)
		writable, readOnly, odd := open(s), open(s), open(s)
		for _, offset := range []int{-1, 9, 17, 1<<31 - 1} {
			assert.ErrorIs(t, writable.Put(ctx, offset, buf), endpoint.ErrOutOfRange)
			assert.ErrorIs(t, writable.Get(ctx, offset, buf), endpoint.ErrOutOfRange)
			assert.ErrorIs(t, errorOf(writable.FetchAdd(ctx, offset, 1)), endpoint.ErrOutOfRange)
			assert.ErrorIs(t, writable.PutSignal(ctx, 0, buf, offset), endpoint.ErrOutOfRange)
			assert.ErrorIs(t, outcomeOf(s, writable.IPut(offset, mem.Of(buf))), endpoint.ErrOutOfRange)
		}
		assert.ErrorIs(t, readOnly.Put(ctx, 0, buf), endpoint.ErrReadOnly)
		assert.ErrorIs(t, errorOf(readOnly.FetchAdd(ctx, 0, 1)), endpoint.ErrReadOnly)
		assert.ErrorIs(t, readOnly.Accumulate(ctx, 0, endpoint.Add, mem.Of([]int32{1})), endpoint.ErrReadOnly)
		assert.ErrorContains(t, errorOf(writable.FetchAdd(ctx, 4, 1)), "multiples of 8")
		assert.ErrorContains(t, errorOf(odd.FetchAdd(ctx, 0, 1)), "does not start on a multiple of 8")
		assert.ErrorContains(t, errorOf(endpoint.FetchAndOp(ctx, writable, 0, endpoint.Xor, 1.0)), "Xor is not defined for float64")
		assert.ErrorContains(t, errorOf(endpoint.FetchAndOp(ctx, writable, 0, 9, 1)), "(unknown) is not defined")
		assert.ErrorContains(t, writable.Accumulate(ctx, 0, endpoint.Add, mem.Of(buf)), "elements of uint8")
		assert.ErrorContains(t, outcomeOf(s, writable.IGet(0, mem.Of([]*int{nil}))), "pointer")
		assert.Equal(t, make([]byte, 8), buf)

		require.NoError(t, errorOf(endpoint.FetchAndOp[uint32](ctx, readOnly, 4, endpoint.Load, 0)))
		require.NoError(t, writable.Close(ctx))
		assert.ErrorIs(t, writable.Put(ctx, 0, buf), endpoint.ErrClosed)
		s.Send(1, nil)
		s.Meet("checked")
	})
}

func TestRegionRefusesWrongKeys(t *testing.T) {
	everyRegion(t, func(t *testing.T, lane string, alloc allocator) {
		s := pair(t, lane, func(s *side) {
			expose(s, alloc(s, 8), worker.ReadOnly)
			s.Await("done")
		})
		good := testenv.Hear[endpoint.Key](s.Pipe)
		tryChanged := func() {
			for _, change := range []func(*rma.Key){
				func(k *rma.Key) { k.Secret++ }, func(k *rma.Key) { k.Number++ }, func(k *rma.Key) { k.Len++ },
				func(k *rma.Key) { k.Writable = true }, func(k *rma.Key) { k.Owner++ },
			} {
				data, err := good.MarshalBinary()
				require.NoError(t, err)
				fields, err := rma.ParseKey(data)
				require.NoError(t, err)
				change(&fields)
				var key endpoint.Key
				require.NoError(t, key.UnmarshalBinary(fields.Marshal()))
				assert.ErrorIs(t, errorOf(s.Endpoint.Open(s.Context(), key)), endpoint.ErrNoRegion)
			}
		}
		assert.ErrorContains(t, errorOf(s.Endpoint.Open(s.Context(), endpoint.Key{})), "the key is empty")
		tryChanged()
		remote, err := s.Endpoint.Open(s.Context(), good)
		require.NoError(t, err)
		tryChanged()
		require.NoError(t, remote.Get(s.Context(), 0, make([]byte, 8)))
		s.Reach("done")
	})
}

func TestRegionCanBeOpenedAgainAndTwice(t *testing.T) {
	everyRegion(t, func(t *testing.T, lane string, alloc allocator) {
		s := pair(t, lane, func(s *side) {
			expose(s, alloc(s, 8), worker.ReadWrite)
			s.Await("done")
		})
		key := testenv.Hear[endpoint.Key](s.Pipe)
		if abandoned, err := s.Endpoint.Open(endedContext(), key); err == nil {
			require.NoError(t, abandoned.Close(s.Context()))
		}
		for round := range uint64(10) {
			first, err := s.Endpoint.Open(s.Context(), key)
			require.NoError(t, err)
			second, err := s.Endpoint.Open(s.Context(), key)
			require.NoError(t, err)
			require.NoError(t, first.Close(s.Context()))
			old, err := second.FetchAdd(s.Context(), 0, 1)
			require.NoError(t, err)
			require.Equal(t, round, old)
			require.NoError(t, second.Close(s.Context()))
		}
		s.Reach("done")
	})
}

// The writer never pauses, so the close falls among its puts.
func TestRegionIsNotReachedAfterItsClose(t *testing.T) {
	const size = 1 << 20
	everyRegion(t, func(t *testing.T, lane string, alloc allocator) {
		s := pair(t, lane, func(s *side) {
			remote, data := open(s), bytes.Repeat([]byte{0xff}, size-8)
			var err error
			for err == nil {
				err = remote.PutSignal(s.Context(), 8, data, 0)
			}
			require.ErrorIs(s, err, endpoint.ErrNoRegion)
			require.ErrorIs(s, remote.Get(s.Context(), 0, data), endpoint.ErrNoRegion)
			require.ErrorIs(s, errorOf(remote.FetchAdd(s.Context(), 0, 1)), endpoint.ErrNoRegion)
			require.ErrorIs(s, errorOf(s.Endpoint.Open(s.Context(), testenv.Hear[endpoint.Key](s.Pipe))), endpoint.ErrNoRegion)
			s.Send(1, nil)
		})
		data := alloc(t, size)
		region := expose(s, data, worker.ReadWrite)
		require.NoError(t, errorOf(region.Wait(s.Context(), 0, 3)))
		require.NoError(t, region.Close(s.Context()))
		clear(data)
		s.Tell(region.Key())
		s.Expect(1, nil)
		workertest.RequireBytes(t, make([]byte, size), data)
	})
}

func TestRegionFlushReportsAPutThatCameTooLate(t *testing.T) {
	everyRegion(t, func(t *testing.T, lane string, alloc allocator) {
		s := pair(t, lane, func(s *side) {
			region := expose(s, alloc(s, 8), worker.ReadWrite)
			s.Await("opened")
			require.NoError(s, region.Close(s.Context()))
			s.Reach("closed")
		})
		remote := open(s)
		s.Reach("opened")
		s.Await("closed")
		err := remote.Put(s.Context(), 0, make([]byte, 8))
		if err == nil {
			err = remote.Flush(s.Context())
		}
		require.ErrorIs(t, err, endpoint.ErrNoRegion)
	})
}

func TestRegionOfAStoppedOrKilledOwner(t *testing.T) {
	t.Parallel()
	processLanes(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			expose(s, workertest.Fill(onHeap(s, 1<<20), 1), worker.ReadWrite)
			s.Linger()
		})
		remote, column := open(s), make([]uint64, 1<<17)
		s.Peer.Stop()
		get := remote.IGet(0, mem.Strided(column, len(column)/2, 1, 2)) // no adapter takes this buffer
		assert.Contains(t, s.Worker.Snapshot().String(), "get of 524288 bytes at offset 0 in a region")
		get.Cancel()
		require.ErrorIs(t, outcomeOf(s, get), context.Canceled)
		require.ErrorContains(t, errorOf(remote.FetchAdd(endedContext(), 0, 0)), "the peer has not answered")

		s.Peer.Continue()
		got := make([]byte, 16)
		require.NoError(t, remote.Get(s.Context(), 0, got))
		assert.Equal(t, pattern(1, 16), got)
		assert.Equal(t, make([]uint64, len(column)), column, "a cancelled get has written to its buffer")

		s.Peer.Stop()
		get = remote.IGet(0, mem.Strided(column, 2, 1, 2))
		s.Peer.Kill()
		assertBlames(s, outcomeOf(s, get), endpoint.ErrPeerFailed)
		assertBlames(s, remote.Put(context.Background(), 0, got), endpoint.ErrPeerFailed)
	})
}

func TestRegionNeedsOneRunOfHostMemory(t *testing.T) {
	w := workertest.New(t, "self")
	assert.ErrorContains(t, errorOf(w.Expose(mem.Strided(make([]byte, 8), 2, 1, 4), worker.ReadOnly)), "one run of host memory")
	assert.ErrorContains(t, errorOf(w.Expose(mem.Of([]string{""}), worker.ReadOnly)), "pointer")
	assert.ErrorContains(t, errorOf(w.Expose(mem.Buffer{}, 0)), "neither ReadOnly nor ReadWrite")
	require.NoError(t, w.Close(t.Context()))
	assert.ErrorIs(t, errorOf(w.Expose(mem.Buffer{}, worker.ReadOnly)), endpoint.ErrClosed)
}

func TestRegionKeepsItsMemoryFromBeingFreed(t *testing.T) {
	data, err := mem.Alloc[byte](16)
	require.NoError(t, err)
	region, err := workertest.New(t, "self").Expose(mem.Of(data[8:]), worker.ReadOnly)
	require.NoError(t, err)
	require.ErrorContains(t, mem.Free(data), "close its region first")
	require.NoError(t, region.Close(t.Context()))
	require.NoError(t, mem.Free(data))
}
