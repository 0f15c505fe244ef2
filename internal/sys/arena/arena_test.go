package arena

import (
	"math"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// alloc returns memory that is freed when the test ends.
func alloc(tb testing.TB, n int) []byte {
	tb.Helper()
	b, err := Alloc(n)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, Free(b)) })
	return b
}

func TestAllocIsZeroedAndAligned(t *testing.T) {
	page := os.Getpagesize()
	for _, n := range []int{1, page - 1, page, page + 1, 1 << 20} {
		b := alloc(t, n)
		assert.Equal(t, make([]byte, n), b)
		assert.Equal(t, n, cap(b))
		assert.Zero(t, address(b)%uint64(page))
		b[0], b[n-1] = 1, 1
	}
}

func TestAllocSizes(t *testing.T) {
	assert.Empty(t, alloc(t, 0))
	_, err := Alloc(-1)
	assert.ErrorContains(t, err, "negative")
	_, err = Alloc(math.MaxInt)
	assert.ErrorContains(t, err, "is more than")
}

func TestFreeChecks(t *testing.T) {
	b, err := Alloc(100)
	require.NoError(t, err)
	assert.ErrorIs(t, Free(make([]byte, 100)), errNotAllocated)
	assert.ErrorContains(t, Free(b[7:]), "starts 7 bytes into")
	assert.ErrorContains(t, Free(b[100:]), "no capacity")
	require.NoError(t, Free(b[:1]))
	assert.ErrorIs(t, Free(b), errNotAllocated)
}

func TestConcurrentUse(t *testing.T) {
	var wg sync.WaitGroup
	for id := range byte(4) {
		wg.Go(func() {
			for range 100 {
				b, err := Alloc(64)
				if !assert.NoError(t, err) {
					return
				}
				assert.Zero(t, b[0])
				b[0] = id + 1
				_, ok := Locate(b)
				assert.Equal(t, shareable, ok)
				assert.NoError(t, Free(b))
			}
		})
	}
	wg.Wait()
	assert.Nil(t, arena.regions.Load())
}

func TestGarbageDoesNotGrowWithLiveAllocations(t *testing.T) {
	const live, rounds = 4000, 200
	for range live {
		alloc(t, 1)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range rounds {
		alloc(t, 1)
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, (after.TotalAlloc-before.TotalAlloc)/rounds, uint64(4*live), "bytes for each Alloc")
}

func BenchmarkLocate(b *testing.B) {
	locate := func(buf []byte) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				Locate(buf)
			}
		}
	}
	b.Run("nothing allocated", locate(make([]byte, 8)))
	for range 99 {
		alloc(b, 8)
	}
	b.Run("among 100", locate(alloc(b, 8)))
}
