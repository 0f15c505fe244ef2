package worker_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/sys/arena"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestFreedMemoryIsReusedUnlessAPeerMayStillCopyIt(t *testing.T) {
	// In a process of its own, no other test allocates.
	testenv.NewRole(t, "owner", func(tb testing.TB, parent *testenv.Pipe) {
		const size = 1 << 20
		ctx, near, far := parent.Context(), workertest.New(tb, "shm"), workertest.New(tb, "shm")
		ep, err := near.Connect(ctx, far.Address())
		require.NoError(tb, err)
		offsetOfBuffer := func(use func(buf []byte)) int64 {
			buf, err := mem.Alloc[byte](size)
			require.NoError(tb, err)
			span, _ := arena.Locate(buf)
			use(buf)
			require.NoError(tb, mem.Free(buf))
			return span.Region
		}
		deliver := func(buf []byte) {
			recv := far.IRecv(make([]byte, size), tagmatch.Tag(1))
			require.NoError(tb, ep.Send(ctx, 1, buf))
			_, err := recv.Wait(ctx)
			require.NoError(tb, err)
		}
		cancel := func(buf []byte) {
			send := ep.ISend(2, buf)
			require.NoError(tb, ep.Send(ctx, 3, nil))
			_, err := far.Recv(ctx, nil, tagmatch.Tag(3)) // so the peer has been given the buffer's key
			require.NoError(tb, err)
			send.Cancel()
			_, err = send.Wait(ctx)
			require.ErrorIs(tb, err, context.Canceled)
		}

		first := offsetOfBuffer(deliver)
		assert.Equal(tb, first, offsetOfBuffer(cancel))
		assert.Greater(tb, offsetOfBuffer(deliver), first+size)
	}).Start()
}
