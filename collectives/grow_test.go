package collectives_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// reachesAll requires a collective to reach every rank of c, which has size ranks.
func reachesAll(ctx context.Context, tb testing.TB, c *collectives.Comm, size int) {
	tb.Helper()
	got, err := census(ctx, c, c)
	assert.NoError(tb, err)
	assert.Equal(tb, upTo(size), got)
}

// growingJob is job for size ranks, of which the first old have a communicator of their own. The
// others have none. Each body is told how to join the grown communicator.
func growingJob(t *testing.T, lane string, old, size int, body func(r rank, s seat)) []*testenv.Process {
	t.Helper()
	role := testenv.NewRole(t, "rank", func(tb testing.TB, test *testenv.Pipe) {
		first, s := testenv.Hear[collectives.UniqueID](test), testenv.Hear[seat](test)
		r := rank{TB: tb, ctx: test.Context(), test: test}
		if s.Rank < old {
			c, err := collectives.Join(r.ctx, first, s.Rank, old, collectives.WithLanes(lane))
			require.NoError(tb, err)
			defer c.Abort(nil)
			r.Comm = c
		}
		body(r, s)
	})
	first, second := newID(t), newID(t)
	ranks := make([]*testenv.Process, size)
	for r := range ranks {
		if lane == "self" {
			ranks[r] = role.Go()
		} else {
			ranks[r] = role.Start()
		}
		ranks[r].Tell(first)
		ranks[r].Tell(seat{second, r, size})
	}
	return ranks
}

// growOrJoin is the call of an old rank or a newcomer.
func (r rank) growOrJoin(lane string, s seat) (*collectives.Comm, error) {
	if r.Comm == nil {
		return collectives.Join(r.ctx, s.ID, s.Rank, s.Size, collectives.WithLanes(lane))
	}
	return r.Grow(r.ctx, s.ID, s.Size)
}

// growLocal grows communicators of this process by one rank. It returns the results by new rank.
func growLocal(ctx context.Context, t *testing.T, old []*collectives.Comm, opts ...collectives.Option) ([]*collectives.Comm, []error) {
	id, size := newID(t), len(old)+1
	grown, errs := make([]*collectives.Comm, size), make([]error, size)
	var newcomer sync.WaitGroup
	newcomer.Go(func() { grown[size-1], errs[size-1] = collectives.Join(ctx, id, size-1, size, opts...) })
	each(old, func(c *collectives.Comm) { grown[c.Rank()], errs[c.Rank()] = c.Grow(ctx, id, size) })
	newcomer.Wait()
	t.Cleanup(func() { each(grown, func(c *collectives.Comm) { c.Abort(nil) }) })
	return grown, errs
}

func TestAGrownCommunicatorLivesBesideTheOldOne(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		growingJob(t, lane, 2, 4, func(r rank, s seat) {
			grown, err := r.growOrJoin(lane, s)
			require.NoError(r, err)
			defer grown.Abort(nil)
			assert.Equal(r, s.Rank, grown.Rank())
			assert.Equal(r, s.Rank >= 2, grown.IsNewcomer())
			reachesAll(r.ctx, r, grown, 4)
			half, err := grown.Split(r.ctx, s.Rank%2, 0)
			require.NoError(r, err)
			reachesAll(r.ctx, r, half, 2)
			assert.NoError(r, half.Close(r.ctx))
			window, err := collectives.NewWindow[int64](r.ctx, grown, 1)
			require.NoError(r, err)
			assert.NoError(r, window.Put(r.ctx, 3-s.Rank, 0, []int64{int64(s.Rank)}))
			assert.NoError(r, window.Fence(r.ctx))
			assert.Equal(r, []int64{int64(3 - s.Rank)}, window.Local())
			assert.NoError(r, window.Close(r.ctx))

			if r.Comm != nil {
				reachesAll(r.ctx, r, r.Comm, 2)
				assert.Equal(r, []int{0, 1, collectives.NoRank, collectives.NoRank}, translated(grown, r.Comm))
				assert.Equal(r, []int{0, 1}, translated(r.Comm, grown))
			}
			if s.Rank == 0 { // either order closes cleanly
				assert.NoError(r, r.Close(r.ctx))
			}
			reachesAll(r.ctx, r, grown, 4)
			assert.NoError(r, grown.Close(r.ctx))
			if s.Rank == 1 {
				assert.NoError(r, r.Close(r.ctx))
			}
		})
	})
}

func TestGrowAfterShrinkAndShrinkAfterGrow(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		ranks := growingJob(t, lane, 3, 4, func(r rank, s seat) {
			r.test.Meet("started")
			if r.Comm != nil {
				r.Comm = shrinks(r.ctx, r, r.Comm, r.Comm, 1, 2)
				defer r.Abort(nil)
			}
			grown, err := r.growOrJoin(lane, seat{s.ID, 2, 3})
			require.NoError(r, err)
			defer grown.Abort(nil)
			reachesAll(r.ctx, r, grown, 3)
			r.test.Meet("grown")
			blames(r, grown.Barrier(r.ctx), 0, endpoint.ErrPeerFailed)
			shrunk := shrinks(r.ctx, r, grown, grown, 1, 2)
			grown.Abort(nil)
			assert.NoError(r, shrunk.Close(r.ctx))
		})
		for i, step := range []string{"started", "grown"} {
			awaitAll(ranks[i:], step)
			ranks[i].Kill()
			for _, p := range ranks[i+1:] {
				p.Reach(step)
			}
		}
	})
}

func TestASplitGrowsTwice(t *testing.T) {
	comms, ctx := local(t, 3)
	parts := make([]*collectives.Comm, 3)
	each(comms, func(c *collectives.Comm) {
		var err error
		parts[2-c.Rank()], err = c.Split(ctx, min(c.Rank(), 1), -c.Rank())
		assert.NoError(t, err)
	})
	defer each(parts, func(c *collectives.Comm) { c.Abort(nil) })
	grown := parts[:2]
	for size := 3; size <= 4; size++ {
		var errs []error
		grown, errs = growLocal(ctx, t, grown)
		require.NoError(t, errors.Join(errs...))
		each(grown, func(c *collectives.Comm) { reachesAll(ctx, t, c, size) })
	}
	assert.Equal(t, []int{2, 1, collectives.NoRank, collectives.NoRank}, translated(grown[0], comms[2]))
	assert.False(t, grown[2].IsNewcomer(), "it was one before the last Grow")
	each(comms, func(c *collectives.Comm) { reachesAll(ctx, t, c, 3) })
}

// awaitGrow returns once c is waiting for newcomers.
func awaitGrow(tb testing.TB, c *collectives.Comm) {
	tb.Helper()
	assert.Eventually(tb, func() bool {
		pending := c.Snapshot().Collectives
		return len(pending) == 1 && pending[0].Call == "Grow" && pending[0].Number == 0
	}, testenv.Patience, time.Millisecond)
}

func TestOneRankThatGivesUpOnANewcomerEndsGrowForAll(t *testing.T) {
	comms, ctx := local(t, 3)
	id := newID(t)
	each(comms, func(c *collectives.Comm) {
		limited, cancel := context.WithCancel(ctx)
		defer cancel()
		var watcher sync.WaitGroup
		defer watcher.Wait()
		if c.Rank() == 1 {
			watcher.Go(func() {
				awaitGrow(t, c)
				cancel()
			})
		}
		_, err := c.Grow(limited, id, 4)
		assert.ErrorContains(t, err, "gave up waiting for")
		assert.NoError(t, ctx.Err())
		reachesAll(ctx, t, c, 3)
	})
	_, errs := growLocal(ctx, t, comms)
	assert.NoError(t, errors.Join(errs...))
}

func TestGrowNamesANewcomerThatNeverComes(t *testing.T) {
	comms, ctx := local(t, 1)
	// On a slow machine the first deadlines may pass before the root has been reached.
	for limit := 50 * time.Millisecond; ; limit *= 2 {
		limited, cancel := context.WithTimeout(ctx, limit)
		_, err := comms[0].Grow(limited, newID(t), 2)
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, ctx.Err(), "the last error was: %v", err)
		if strings.Contains(err.Error(), "gave up waiting for rank 1 to join") {
			break
		}
	}
	reachesAll(ctx, t, comms[0], 1)
}

func TestADeathEndsTheWaitForNewcomers(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		ranks := growingJob(t, lane, 3, 3, func(r rank, s seat) {
			var watcher sync.WaitGroup
			watcher.Go(func() {
				awaitGrow(r, r.Comm)
				r.test.Reach("growing")
			})
			_, err := r.Grow(r.ctx, s.ID, 4)
			watcher.Wait()
			assert.Error(r, err)
			blames(r, r.Barrier(r.ctx), 1, endpoint.ErrPeerFailed)
			shrunk := shrinks(r.ctx, r, r.Comm, r.Comm, 0, 2)
			r.Abort(nil)
			assert.NoError(r, shrunk.Close(r.ctx))
		})
		awaitAll(ranks, "growing")
		ranks[1].Kill()
	})
}

func TestGrowRefusesWrongArgumentsAndSettings(t *testing.T) {
	comms, ctx := local(t, 2)
	ids := []collectives.UniqueID{newID(t), newID(t)}
	each(comms, func(c *collectives.Comm) {
		refused := func(id collectives.UniqueID, size int, kind error, text string) {
			_, err := c.Grow(ctx, id, size)
			assert.ErrorIs(t, err, kind)
			assert.ErrorContains(t, err, text)
		}
		refused(ids[0], 3+c.Rank(), collectives.ErrMismatch, "rank 0 gives 3, and rank 1 gives 4")
		refused(ids[c.Rank()], 3, collectives.ErrMismatch, "ranks 0 and 1 give different IDs")
		refused(ids[0], 2, collectives.ErrInvalid, "must be from 3 to")
		refused(collectives.UniqueID{}, 3, collectives.ErrInvalid, "all zeros")
		_, err := c.Restore(ctx)
		assert.ErrorIs(t, err, collectives.ErrInvalid)
		assert.ErrorContains(t, err, "must have come from Init")
	})

	_, errs := growLocal(ctx, t, comms, collectives.WithSetting("TAGWIRE_REPRODUCIBLE", "on"))
	for _, err := range errs {
		assert.ErrorContains(t, err, "ranks disagree on TAGWIRE_REPRODUCIBLE")
	}

	each(comms, func(c *collectives.Comm) {
		reachesAll(ctx, t, c, 2)
		var err error
		if c.Rank() == 0 {
			_, err = c.Grow(ctx, ids[0], 3)
		} else {
			_, err = c.Dup(ctx)
		}
		assert.ErrorIs(t, err, collectives.ErrMismatch)
		assert.ErrorContains(t, err, "Grow")
	})
}

// The ranks meet, but cannot connect.
func TestANewcomerWithNoLaneInCommonIsNotTakenIn(t *testing.T) {
	comms, ctx := local(t, 5, collectives.WithLanes("self"))
	_, errs := growLocal(ctx, t, comms, collectives.WithLanes("tcp"))
	for _, err := range errs[:5] {
		assert.ErrorContains(t, err, "rank 5")
	}
	assert.ErrorContains(t, errs[5], "have not taken this one in")
	each(comms, func(c *collectives.Comm) { reachesAll(ctx, t, c, 5) })
}

// Here every rank fails at once, so some learn of another's failure before they begin to wait.
func TestAFailedGrowDoesNotSayThatTheCommunicatorIsBroken(t *testing.T) {
	ctx := t.Context()
	open, closeMeetingPoint := context.WithCancel(ctx)
	id, err := collectives.NewUniqueID(open)
	require.NoError(t, err)
	closeMeetingPoint()
	comms, err := collectives.Local(ctx, 4)
	require.NoError(t, err)
	each(comms, func(c *collectives.Comm) {
		defer c.Abort(nil)
		for range 50 {
			_, err := c.Grow(ctx, id, 5)
			if assert.Error(t, err) {
				assert.NotContains(t, err.Error(), "broken")
			}
		}
		reachesAll(ctx, t, c, 4)
		assert.NoError(t, c.Close(ctx))
	})
}
