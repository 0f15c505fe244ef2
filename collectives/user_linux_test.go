package collectives_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

func TestRanksOfTwoUsersKeepTheirArenas(t *testing.T) {
	const size, n = 2, 4 << 20
	role := testenv.NewRole(t, "rank", func(tb testing.TB, test *testenv.Pipe) {
		id, rank, ctx := testenv.Hear[collectives.UniqueID](test), testenv.Hear[int](test), test.Context()
		testenv.BecomeUser(tb, 1001+rank)
		c, err := collectives.Join(ctx, id, rank, size, collectives.WithLanes("shm"))
		require.NoError(tb, err)

		src, dst := workertest.Fill(workertest.Alloc(tb, n), uint64(rank)), workertest.Alloc(tb, n)
		require.NoError(tb, collectives.AllReduce(ctx, c, dst, src, collectives.Sum))
		want := workertest.Pattern(0, n)
		for i, b := range workertest.Pattern(1, n) {
			want[i] += b
		}
		workertest.RequireBytes(tb, want, dst)
		assert.Len(tb, workertest.Arenas(tb), 1)
		require.NoError(tb, c.Barrier(ctx))
		assert.NoError(tb, c.Close(ctx))
	})
	testenv.NeedRoot(t)
	id, err := collectives.NewUniqueID(t.Context(), collectives.WithListen("127.0.0.1:0"))
	require.NoError(t, err)
	ranks := []*testenv.Process{role.Start(), role.Start()}
	for rank, p := range ranks {
		p.Tell(id)
		p.Tell(rank)
	}
	for _, p := range ranks {
		p.Wait()
	}
}
