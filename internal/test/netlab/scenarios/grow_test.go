package scenarios_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// The first job keeps to loopback, since its ranks share a host.
func TestAJobOnOneHostTakesANewcomerFromAnother(t *testing.T) {
	t.Parallel()
	use := func(r rank) {
		defer r.Abort(nil)
		r.greetAll(2)
		r.sum(1 << 16)
		assert.NoError(r, r.Close(r.ctx))
	}
	old := ranks(t, func(r rank) {
		var id collectives.UniqueID
		var err error
		if r.Rank() == 0 {
			id, err = collectives.NewUniqueID(r.ctx)
			require.NoError(r, err)
			r.test.Tell(id)
		}
		require.NoError(r, collectives.Broadcast(r.ctx, r.Comm, id[:], 0))
		r.Comm, err = r.Grow(r.ctx, id, 3)
		require.NoError(r, err)
		use(r)
	})
	newcomer := testenv.NewRole(t, "newcomer", func(tb testing.TB, test *testenv.Pipe) {
		c, err := collectives.Join(test.Context(), testenv.Hear[collectives.UniqueID](test), 2, 3)
		require.NoError(tb, err)
		use(rank{tb, c, test.Context(), test})
	})
	hosts, _ := cluster(t, 2)
	all := launch(old, hosts, "aa")
	hosts[1].Start(newcomer).Tell(testenv.Hear[collectives.UniqueID](all[0].Pipe))
}
