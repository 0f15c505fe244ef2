package collectives_test

import (
	"context"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

// Each call would take gigabytes, or wait for good, if it began its work before it
// checked its limit. They run in a process of their own, where nothing else allocates.
func TestInputPastALimitIsRefusedInLittleMemory(t *testing.T) {
	const memoryCap = 1 << 20
	testenv.NewRole(t, "caller", func(tb testing.TB, parent *testenv.Pipe) {
		ctx, self := parent.Context(), collectives.WithLanes("self")
		comms, err := collectives.Local(ctx, 2, self)
		require.NoError(tb, err)
		defer comms[0].Abort(context.Canceled)
		defer comms[1].Abort(context.Canceled)
		id, err := collectives.NewUniqueID(ctx, collectives.WithListen("127.0.0.1:0"))
		require.NoError(tb, err)

		refused := func(limit string, call func() error) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			err := call()
			runtime.ReadMemStats(&after)
			assert.ErrorContains(tb, err, limit)
			assert.Less(tb, after.TotalAlloc-before.TotalAlloc, uint64(memoryCap), "bytes allocated before: %v", err)
		}
		for _, size := range []int{1<<20 + 1, math.MaxInt} {
			refused("1048576", func() error { _, err := collectives.Local(ctx, size, self); return err })
			refused("1048576", func() error { _, err := collectives.Join(ctx, id, 0, size, self); return err })
		}
		refused("2147483647", func() error { return collectives.Send(ctx, comms[0], []byte{1}, 1, 1<<31) })
		refused("2147483647", func() error { _, err := collectives.Recv(ctx, comms[0], []byte{1}, 1, 1<<31); return err })
		refused("1 MiB", func() error {
			_, err := collectives.Local(ctx, 1<<20, self, collectives.WithSetting("TAGWIRE_PIECE_SIZE", "1025k"))
			return err
		})
		refused("100ms", func() error {
			_, err := collectives.Local(ctx, 1<<20, self, collectives.WithSetting("TAGWIRE_LIVENESS", "99ms"))
			return err
		})
		refused("cannot allocate", func() error { _, err := mem.Alloc[byte](1 << 50); return err })
		refused("overflows", func() error { _, err := mem.Alloc[uint64](math.MaxInt / 4); return err })
		refused("Strided", func() error { return mem.Strided([]byte{1}, 1<<40, 1, 1<<40).Err() })
		refused("out of range", func() error {
			counts := []int{math.MaxInt, 1}
			return collectives.AllToAllV(ctx, comms[0], []byte{1}, counts, []byte{1}, counts)
		})
	}).Start().Wait()
}
