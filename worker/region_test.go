package worker_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// An allocator makes the memory for a region.
type allocator func(tb testing.TB, n int) []byte

func onHeap(_ testing.TB, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&make([]uint64, n/8+1)[0])), n)
}

// everyRegion runs a test on every lane, with both kinds of memory.
func everyRegion(t *testing.T, test func(t *testing.T, lane string, alloc allocator)) {
	t.Helper()
	t.Parallel()
	everyLane(t, func(t *testing.T, lane string) {
		t.Run("heap", func(t *testing.T) { test(t, lane, onHeap) })
		t.Run("shared", func(t *testing.T) { test(t, lane, workertest.Alloc) })
	})
}

// expose makes a region, which is closed when the test ends, and tells the other side its key.
func expose(s *side, data []byte, access worker.Access) *worker.Region {
	s.Helper()
	region, err := s.Worker.Expose(mem.Of(data), access)
	require.NoError(s, err)
	s.Cleanup(func() { _ = region.Close(context.Background()) })
	s.Tell(region.Key())
	return region
}

// open opens the region whose key the other side tells.
func open(s *side) *endpoint.Remote {
	s.Helper()
	remote, err := s.Endpoint.Open(s.Context(), testenv.Hear[endpoint.Key](s.Pipe))
	require.NoError(s, err)
	return remote
}

func wordAt(b []byte, offset int) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&b[offset])) }

// The owner makes no call while its region is used.
func TestRegionPutsAndGetsOfEveryLength(t *testing.T) {
	const size = 3<<20 + 5
	everyRegion(t, func(t *testing.T, lane string, alloc allocator) {
		lengths := []int{size - 3, 300 << 10, 64 << 10, 1025, 1024, 33, 8, 1, 0}
		want := make([]byte, size)
		for _, n := range lengths {
			copy(want[3:], pattern(uint64(n), n))
		}
		s := pair(t, lane, func(s *side) {
			data := alloc(s, size)
			expose(s, data, worker.ReadWrite)
			s.Expect(1, nil)
			workertest.RequireBytes(s, want, data)
			s.Meet("checked")
		})
		remote := open(s)
		require.Equal(t, size, remote.Len())
		for _, n := range lengths {
			require.NoError(t, remote.Put(s.Context(), 3, pattern(uint64(n), n)))
			got := make([]byte, n)
			require.NoError(t, remote.Get(s.Context(), 3, got))
			workertest.RequireBytes(t, pattern(uint64(n), n), got)
		}
		require.NoError(t, remote.Close(s.Context()))
		s.Send(1, nil)
		s.Meet("checked")
	})
}

func TestRegionTakesManyRequestsAndAnyBuffer(t *testing.T) {
	const count = 3000 // more than may be unanswered at once
	everyRegion(t, func(t *testing.T, lane string, alloc allocator) {
		s := pair(t, lane, func(s *side) {
			expose(s, alloc(s, 8*count), worker.ReadWrite)
			s.Await("done")
		})
		remote, matrix := open(s), make([]uint64, 2*count)
		for i := range count {
			matrix[2*i] = uint64(i)
		}
		s.Wait(remote.IPut(0, mem.Strided(matrix, count, 1, 2)))
		s.Wait(remote.IGet(0, mem.Strided(matrix[1:], count, 1, 2)))

		got, gets := make([]uint64, count), make([]endpoint.Request, count)
		for i := range gets {
			gets[i] = remote.IGet(8*i, mem.Of(got[i:i+1]))
		}
		require.NoError(t, remote.Flush(s.Context()))
		for i := range got {
			require.Equal(t, []uint64{uint64(i), uint64(i)}, []uint64{got[i], matrix[2*i+1]})
		}
		require.NoError(t, endpoint.WaitAll(s.Context(), gets...))
		s.Reach("done")
	})
}

func TestRegionSignalFollowsItsData(t *testing.T) {
	const size, rounds = 300 << 10, 6
	everyRegion(t, func(t *testing.T, lane string, alloc allocator) {
		play := func(s *side, first bool) {
			data := alloc(s, 8+size)
			region := expose(s, data, worker.ReadWrite)
			remote := open(s)
			put := func(round uint64) { require.NoError(s, remote.PutSignal(s.Context(), 8, pattern(round, size), 0)) }
			for round := range uint64(rounds) {
				if first {
					put(round)
				}
				value, err := region.Wait(s.Context(), 0, round+1)
				require.NoError(s, err)
				require.Equal(s, round+1, value)
				workertest.RequireBytes(s, pattern(round, size), data[8:])
				if !first {
					put(round)
				}
			}
			// The other side may have closed its region by now, but it has lost no put.
			require.NoError(s, region.Close(s.Context()))
			require.NoError(s, remote.Close(s.Context()))
		}
		s := pair(t, lane, func(s *side) { play(s, false) })
		play(s, true)
		s.Peer.Wait()
	})
}

func TestRegionWaitSleepsUntilItsSignal(t *testing.T) {
	everyRegion(t, func(t *testing.T, lane string, alloc allocator) {
		s := pair(t, lane, func(s *side) {
			remote := open(s)
			for range 3 {
				s.Await("asleep")
				_, err := remote.FetchAdd(s.Context(), 0, 1)
				require.NoError(s, err)
			}
		})
		region := expose(s, alloc(t, 8), worker.ReadWrite)
		results := make(chan error)
		for _, atLeast := range []uint64{3, 4} {
			go func() {
				_, err := region.Wait(s.Context(), 0, atLeast)
				results <- err
			}()
		}
		awaitSnapshot(s, func(snapshot worker.Snapshot) bool { return len(snapshot.Pending) == 2 })
		assert.Contains(t, s.Worker.Snapshot().String(), "wait for the counter at offset 0")
		for range 3 {
			s.Reach("asleep")
		}
		require.NoError(t, <-results)

		_, err := region.Wait(endedContext(), 0, 9)
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorContains(t, err, "is 3, and has not reached 9")
		require.NoError(t, region.Close(s.Context()))
		require.ErrorIs(t, <-results, endpoint.ErrClosed)
	})
}

func checkAtomics[T endpoint.Number](s *side, remote *endpoint.Remote, start T, steps []endpoint.Op, operands, results []T) {
	s.Helper()
	_, err := endpoint.FetchAndOp(s.Context(), remote, 8, endpoint.Replace, start)
	require.NoError(s, err)
	before := start
	for i, op := range steps {
		old, err := endpoint.FetchAndOp(s.Context(), remote, 8, op, operands[i])
		require.NoError(s, err)
		require.Equal(s, before, old, "%T before %v", old, op)
		before = results[i]
	}
	for _, expected := range []T{before + 1, before} {
		old, err := endpoint.CompareAndSwap(s.Context(), remote, 8, expected, 77)
		require.NoError(s, err)
		require.Equal(s, before, old)
	}
	old, err := endpoint.FetchAndOp[T](s.Context(), remote, 8, endpoint.Load, 0)
	require.NoError(s, err)
	require.Equal(s, T(77), old)
}

func TestRegionAtomicsOfEveryType(t *testing.T) {
	arithmetic := []endpoint.Op{endpoint.Add, endpoint.Mul, endpoint.Min, endpoint.Max}
	bitwise := []endpoint.Op{endpoint.Add, endpoint.Or, endpoint.And, endpoint.Xor, endpoint.Max}
	everyRegion(t, func(t *testing.T, lane string, alloc allocator) {
		s := pair(t, lane, func(s *side) {
			expose(s, alloc(s, 16), worker.ReadWrite)
			s.Await("done")
		})
		r := open(s)
		checkAtomics(s, r, -2, arithmetic, []int32{5, -4, 1, 6}, []int32{3, -12, -12, 6})
		checkAtomics(s, r, math.MaxUint32, bitwise, []uint32{2, 6, 5, 9, 1 << 31}, []uint32{1, 7, 5, 12, 1 << 31})
		checkAtomics(s, r, 0.5, arithmetic, []float32{1, -2, -4, 8}, []float32{1.5, -3, -4, 8})
		beside := make([]byte, 4)
		require.NoError(t, r.Get(s.Context(), 12, beside))
		require.Equal(t, make([]byte, 4), beside, "an atomic of 32 bits has changed its neighbour")

		checkAtomics(s, r, -2, arithmetic, []int{5, -4 << 20, 1, 6}, []int{3, -12 << 20, -12 << 20, 6})
		checkAtomics(s, r, math.MaxUint64, bitwise, []uint64{2, 6, 5, 9, 1 << 63}, []uint64{1, 7, 5, 12, 1 << 63})
		checkAtomics(s, r, 0.5, arithmetic, []float64{1, -2, -4, 8}, []float64{1.5, -3, -4, 8})
		s.Reach("done")
	})
}

// The counter is raised by a peer on each lane, by the owner through its own worker, and by the
// owner directly. Each value must be fetched once.
func TestRegionAtomicsAreAtomicAcrossLanes(t *testing.T) {
	const each, floats = 2000, 100
	add := func(tb testing.TB, ctx context.Context, remote *endpoint.Remote) (olds []uint64) {
		ones := slices.Repeat([]float64{1}, floats)
		for range each {
			old, err := remote.FetchAdd(ctx, 0, 1)
			assert.NoError(tb, err)
			assert.NoError(tb, remote.Accumulate(ctx, 8, endpoint.Add, mem.Of(ones)))
			olds = append(olds, old)
		}
		assert.NoError(tb, remote.Close(ctx))
		return olds
	}
	var roles []*workertest.Role
	for _, lane := range workertest.AllLanes {
		roles = append(roles, workertest.NewRole(t, lane, lane, func(s *side) {
			remote := open(s)
			s.Meet("start")
			s.Tell(add(s, s.Context(), remote))
		}))
	}
	w := workertest.New(t, "tcp", worker.WithLanes(workertest.AllLanes...))
	data := workertest.Alloc(t, 8+8*floats)
	region, err := w.Expose(mem.Of(data), worker.ReadWrite)
	require.NoError(t, err)
	var sides []*side
	for _, role := range roles {
		sides = append(sides, role.Connect(w))
		sides[len(sides)-1].Tell(region.Key())
	}
	ctx := sides[0].Context()
	self, err := w.Connect(ctx, w.Address())
	require.NoError(t, err)
	own, err := self.Open(ctx, region.Key())
	require.NoError(t, err)
	for _, s := range sides {
		s.Meet("start")
	}

	var direct []uint64
	var wg sync.WaitGroup
	wg.Go(func() {
		for range each {
			direct = append(direct, wordAt(data, 0).Add(1)-1)
		}
	})
	olds := add(t, ctx, own)
	wg.Wait()
	olds = append(olds, direct...)
	for _, s := range sides {
		olds = append(olds, testenv.Hear[[]uint64](s.Pipe)...)
	}
	require.NoError(t, region.Close(ctx))

	slices.Sort(olds)
	require.Len(t, slices.Compact(olds), each*(len(sides)+2))
	for i := range floats {
		require.InDelta(t, each*(len(sides)+1), math.Float64frombits(binary.LittleEndian.Uint64(data[8+8*i:])), 0)
	}
}

func TestRegionKeySurvivesMarshalling(t *testing.T) {
	region, err := workertest.New(t, "self").Expose(mem.Of(make([]byte, 5)), worker.ReadOnly)
	require.NoError(t, err)
	text, err := region.Key().MarshalText()
	require.NoError(t, err)

	var key endpoint.Key
	require.NoError(t, key.UnmarshalText(fmt.Appendf(nil, "\ufeff %s\r\n", text)))
	assert.Equal(t, region.Key(), key)
	assert.Equal(t, key.String(), fmt.Sprintf("%#v", key), "printing must hide the secret")

	text[10] ^= 'a' ^ 'b'
	assert.ErrorContains(t, key.UnmarshalText(text), "bad region key")
	assert.ErrorContains(t, key.UnmarshalBinary([]byte("short")), "it has 5 bytes")
	assert.Equal(t, region.Key(), key)
}
