package collectives_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

func awaitAll(ranks []*testenv.Process, step string) {
	for _, p := range ranks {
		p.Await(step)
	}
}

func TestEverySurvivorLearnsOfADeath(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		const size, victim = 8, 3 // ranks 0 and 6 are not its neighbours
		ranks := job(t, lane, size, func(r rank) {
			wild := r.IRecv(mem.Buffer{}, collectives.AnySource, 1)
			r.test.Reach("posted")
			_, err := wild.Wait(r.ctx)
			blames(r, err, victim, endpoint.ErrPeerFailed)
			_, err = collectives.Recv(r.ctx, r.Comm, []byte{}, victim, 0)
			blames(r, err, victim, endpoint.ErrPeerFailed)

			if partner := r.Rank() ^ 4; partner != victim { // survivors still talk
				got := []int{-1}
				_, err = collectives.SendRecv(r.ctx, r.Comm, []int{r.Rank()}, partner, 0, got, partner, 0)
				require.NoError(r, err)
				assert.Equal(r, partner, got[0])
			}
			r.test.Meet("talked")
			blames(r, r.Barrier(r.ctx), victim, endpoint.ErrPeerFailed)
		})
		awaitAll(ranks, "posted")
		ranks[victim].Kill()
		survivors := slices.Concat(ranks[:victim], ranks[victim+1:])
		awaitAll(survivors, "talked")
		for _, p := range survivors {
			p.Reach("talked")
		}
	})
}

// Survivors leave as soon as they fail, and must not be blamed in the victim's place.
func TestDeathInALoopOfBarriers(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		const victim = 2
		ranks := job(t, lane, 6, func(r rank) {
			require.NoError(r, r.Barrier(r.ctx))
			r.test.Reach("looping")
			var err error
			for err == nil {
				err = r.Barrier(r.ctx)
			}
			blames(r, err, victim, endpoint.ErrPeerFailed)
			r.Abort(err)
		})
		awaitAll(ranks, "looping")
		ranks[victim].Kill()
	})
}

func TestAbortWakesEveryoneThoughARankIsStopped(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		const stopped, aborter = 1, 2
		ranks := job(t, lane, 4, func(r rank) {
			blocked := []collectives.Request{
				r.IRecv(mem.Buffer{}, stopped, 0),
				r.ISend(mem.Of(make([]byte, 1<<20)), stopped, 1),
				r.IRecv(mem.Buffer{}, collectives.AnySource, 2),
			}
			r.test.Reach("blocked")
			if r.Rank() == aborter {
				r.test.Await("stopped")
				r.Abort(errors.New("out of patience"))
			}
			for _, req := range blocked {
				_, err := req.Wait(r.ctx)
				blames(r, err, aborter, endpoint.ErrAborted)
				assert.ErrorContains(r, err, "out of patience")
			}
			blames(r, collectives.Send(r.ctx, r.Comm, []byte{}, 0, 0), aborter, endpoint.ErrAborted)
			r.Abort(nil)
		})
		awaitAll(ranks, "blocked")
		ranks[stopped].Stop()
		ranks[aborter].Reach("stopped")
	})
}

func TestBarrierHoldsEveryRank(t *testing.T) {
	for _, size := range []int{1, 2, 3, 5, 8} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			comms, ctx := local(t, size)
			for late := range comms {
				var early []collectives.Request
				for r, c := range comms {
					if r != late {
						early = append(early, c.IBarrier())
					}
				}
				short, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
				left, _, _ := collectives.WaitAny(short, early...)
				cancel()
				require.Equal(t, -1, left, "a rank left before rank %d came", late)
				require.NoError(t, collectives.WaitAll(ctx, append(early, comms[late].IBarrier())...))
			}
		})
	}
}

func TestDeadlineNamesTheRankThatSkipped(t *testing.T) {
	const size, skipper = 8, 3 // rank 0 waits for it only by way of others
	comms, ctx := local(t, size)
	each(comms, func(c *collectives.Comm) { assert.NoError(t, c.Barrier(ctx)) })
	each(comms, func(c *collectives.Comm) {
		ctx, cancel := ctx, context.CancelFunc(func() {})
		switch c.Rank() {
		case skipper:
			return
		case 0:
			ctx, cancel = context.WithTimeout(ctx, 300*time.Millisecond)
		}
		defer cancel()
		err := c.Barrier(ctx)
		assert.ErrorContains(t, err, "rank 3 has not begun it, and its last collective was Barrier (number 1)")
		assert.Equal(t, c.Rank() == 0, errors.Is(err, context.DeadlineExceeded))
	})
	_, err := collectives.Recv(ctx, comms[skipper], []byte{}, 0, 0)
	assert.ErrorContains(t, err, "rank 3 has not begun it")
}

func TestCancelledCollectiveBreaksTheCommunicator(t *testing.T) {
	comms, ctx := local(t, 3)
	pending := comms[2].IRecv(mem.Buffer{}, 1, 0)
	barrier := comms[0].IBarrier()
	barrier.Cancel()
	_, err := barrier.Wait(ctx)
	assert.ErrorIs(t, err, context.Canceled)
	_, err = pending.Wait(ctx)
	assert.ErrorContains(t, err, "the communicator is broken: rank 0: Barrier (collective number 1) was waiting for rank")
	for _, c := range comms {
		assert.NoError(t, c.Close(ctx))
	}
}

func TestOverlappingBlockingCollectivesAreRefused(t *testing.T) {
	comms, ctx := local(t, 2)
	each([]*collectives.Comm{comms[0], comms[0]}, func(c *collectives.Comm) {
		assert.ErrorContains(t, c.Barrier(ctx), "another goroutine is in a blocking collective")
	})
}

// An errgroup's context ends with such a cause when another communicator fails.
func TestCauseThatNamesARankOfAnotherCommunicator(t *testing.T) {
	for name, interrupt := range map[string]func(context.Context, *collectives.Comm) error{
		"collective": func(ctx context.Context, c *collectives.Comm) error { return c.Barrier(ctx) },
		"close": func(ctx context.Context, c *collectives.Comm) error {
			c.ISendSync(mem.Of([]int{0}), 1, 0)
			return c.Close(ctx)
		},
	} {
		for _, foreign := range []int{1, 7} {
			t.Run(fmt.Sprint(name, " ", foreign), func(t *testing.T) {
				comms, ctx := local(t, 2)
				cause := &collectives.RankError{Rank: foreign, Err: errors.New("elsewhere")}
				cancelled, cancel := context.WithCancelCause(ctx)
				cancel(cause)
				expired, release := context.WithDeadlineCause(ctx, time.Time{}, cause)
				defer release()
				for _, ended := range []context.Context{cancelled, expired} {
					children := twins(ctx, t, comms)
					assert.ErrorIs(t, interrupt(ended, children[0]), ended.Err())
					_, err := collectives.Recv(ctx, children[1], []int{}, 1, 0)
					assert.ErrorContains(t, err, "the communicator is broken: rank 0: ")
				}
			})
		}
	}
}
