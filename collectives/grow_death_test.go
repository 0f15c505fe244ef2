package collectives

import (
	"cmp"
	"context"
	"crypto/sha256"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// A newcomer goes through the steps of admission up to some point, and is killed there.
func TestANewcomerDiesAtEachStep(t *testing.T) {
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		for _, step := range []string{"met", "connected", "counted"} {
			t.Run(step, func(t *testing.T) {
				role := testenv.NewRole(t, "newcomer", func(tb testing.TB, test *testenv.Pipe) {
					root, err := bootstrap.Unpack(testenv.Hear[UniqueID](test))
					require.NoError(tb, err)
					config, err := configure([]Option{WithLanes(lane)})
					require.NoError(tb, err)
					pass := func(name string) {
						if name == step {
							test.Meet(step)
						}
					}
					c, err := startRank(test.Context(), 2, 3, &config, new(launcher), func(ctx context.Context, e bootstrap.Entry) ([][]byte, error) {
						defer pass("met")
						return bootstrap.Join(ctx, root, e)
					})
					require.NoError(tb, err)
					pass("connected")
					require.NoError(tb, c.Barrier(test.Context()))
					pass("counted")
				})
				ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
				defer cancel()
				comms, err := Local(ctx, 2, WithLanes("self", lane))
				require.NoError(t, err)
				id, err := NewUniqueID(ctx, WithOneHost())
				require.NoError(t, err)
				newcomer := role.Start()
				newcomer.Tell(id)

				var ranks sync.WaitGroup
				admitted := make([]bool, 2)
				for _, c := range comms {
					ranks.Go(func() {
						defer c.Abort(nil)
						grown, err := c.Grow(ctx, id, 3)
						defer grown.Abort(nil)
						admitted[c.rank] = err == nil
						if err == nil {
							err = grown.Barrier(ctx)
							assert.ErrorIs(t, err, endpoint.ErrPeerFailed)
						}
						assert.ErrorContains(t, err, "rank 2")
						assert.NoError(t, c.Barrier(ctx))
						assert.NoError(t, c.Close(ctx))
					})
				}
				newcomer.Await(step)
				newcomer.Kill()
				ranks.Wait()
				assert.Equal(t, admitted[0], admitted[1], "the old ranks have parted")
				assert.False(t, admitted[0] && step != "counted")
			})
		}
	})
}

// Rank 0 goes through the steps of admission up to some point, and is killed there. The other old
// ranks must all go on in the same communicator, and the newcomer in no other.
func TestAnOldRankDiesAtEachStep(t *testing.T) {
	const old = 4
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		for _, step := range []string{"met", "voting", "voted"} {
			t.Run(step, func(t *testing.T) {
				role := testenv.NewRole(t, "rank", func(tb testing.TB, test *testenv.Pipe) {
					rank, ids, ctx := testenv.Hear[int](test), testenv.Hear[[]UniqueID](test), test.Context()
					if rank == old {
						grown, err := Join(ctx, ids[1], old, old+1, WithLanes(lane))
						grown.Abort(nil)
						test.Tell(err == nil)
						return
					}
					c, err := Join(ctx, ids[0], rank, old, WithLanes(lane))
					require.NoError(tb, err)
					defer c.Abort(nil)
					if rank == 0 {
						admitUntil(ctx, tb, c, ids[1], step)
						test.Meet(step)
					}
					grown, err := c.Grow(ctx, ids[1], old+1)
					defer grown.Abort(nil)
					test.Tell(err == nil)
					shrunk, err := cmp.Or(grown, c).Shrink(ctx)
					require.NoError(tb, err)
					defer shrunk.Abort(nil)
					assert.Equal(tb, old-1, shrunk.Size())
					test.Meet("shrunk")
				})
				ids, ranks := make([]UniqueID, 2), make([]*testenv.Process, old+1)
				for i := range ids {
					var err error
					ids[i], err = NewUniqueID(t.Context(), WithOneHost())
					require.NoError(t, err)
				}
				for rank := range ranks {
					ranks[rank] = role.Start()
					ranks[rank].Tell(rank)
					ranks[rank].Tell(ids)
				}
				ranks[0].Await(step)
				ranks[0].Kill()

				assert.False(t, testenv.Hear[bool](ranks[old].Pipe), "the newcomer has not heard from rank 0")
				for _, p := range ranks[1:old] {
					assert.Equal(t, step == "voted", testenv.Hear[bool](p.Pipe))
					p.Await("shrunk")
				}
				for _, p := range ranks[1:old] {
					p.Reach("shrunk")
				}
			})
		}
	})
}

// admitUntil does what Grow does, as far as a step.
func admitUntil(ctx context.Context, tb testing.TB, c *Comm, id UniqueID, step string) {
	root, err := bootstrap.Unpack(id)
	require.NoError(tb, err)
	require.NoError(tb, c.compareOffers(ctx, growOffer{int64(c.Size() + 1), sha256.Sum256(id[:])}))
	voters, err := c.Dup(ctx)
	require.NoError(tb, err)
	_, err = c.meetNewcomers(ctx, c.admissionAt(root, c.Size()+1))
	require.NoError(tb, err)
	switch step {
	case "voting":
		require.NoError(tb, voters.Barrier(ctx))
	case "voted":
		require.NoError(tb, c.vote(ctx, voters))
	}
}
