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
	"github.com/tagwire/tagwire/internal/test/inventory"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

// everyUse returns the result of each way to use a rank's part of a window.
func everyUse(ctx context.Context, w *collectives.Window[int], rank int) []error {
	data := []int{1}
	return []error{
		w.Put(ctx, rank, 0, data), w.Get(ctx, rank, 0, data), w.Accumulate(ctx, rank, 0, collectives.Sum, data),
		errorOf(w.IPut(rank, 0, mem.Of(data)).Wait(ctx)), errorOf(collectives.AtomicLoad(ctx, w, rank, 0)),
		w.Flush(ctx, rank), w.FlushAll(ctx), errorOf(w.WaitSignal(ctx, 0, 1)), w.Fence(ctx),
	}
}

// untilFailure updates a rank's part until that fails.
func untilFailure(ctx context.Context, w *collectives.Window[int], rank int) (err error) {
	for err == nil && ctx.Err() == nil {
		_, err = collectives.FetchAndOp(ctx, w, rank, 0, collectives.Sum, 1)
	}
	return err
}

func TestWindowAfterClose(t *testing.T) {
	comms, ctx := local(t, 2)
	windows := newWindows[int](ctx, t, comms, 1)
	require.NoError(t, windows[0].Put(ctx, 0, 0, []int{1}))
	each(comms, func(c *collectives.Comm) { assert.NoError(t, windows[c.Rank()].Close(ctx)) })
	for rank := range comms { // one part has been opened, and one has not
		for _, err := range everyUse(ctx, windows[0], rank) {
			assert.ErrorIs(t, err, endpoint.ErrClosed)
			assert.ErrorContains(t, err, "the window is closed")
		}
	}
	assert.Nil(t, windows[0].Local())
	assert.NoError(t, windows[0].Close(ctx))
	each(comms, func(c *collectives.Comm) { assert.NoError(t, c.Barrier(ctx)) })
}

// The memory is unmapped, so an access that got through would crash.
func TestWindowClosesUnderOtherGoroutines(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 2, func(r rank) {
			w := newWindow[int](r, 1)
			var wg sync.WaitGroup
			wg.Go(func() { assert.ErrorContains(r, errorOf(w.WaitSignal(r.ctx, 0, 1)), "the window is closed") })
			for other := range r.Size() {
				require.NoError(r, errorOf(collectives.AtomicLoad(r.ctx, w, other, 0)))
				wg.Go(func() { assert.ErrorContains(r, untilFailure(r.ctx, w, other), "closed") })
			}
			wg.Go(func() { assert.NoError(r, w.Close(r.ctx)) })
			assert.NoError(r, w.Close(r.ctx))
			wg.Wait()
			require.NoError(r, r.Barrier(r.ctx))
		})
	})
}

func TestWindowOutlivesItsCommunicator(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(context.Context, *collectives.Comm) error
		kind error
	}{
		"Close": {func(ctx context.Context, c *collectives.Comm) error { return c.Close(ctx) }, endpoint.ErrPeerClosed},
		"Abort": {func(_ context.Context, c *collectives.Comm) error { c.Abort(nil); return nil }, endpoint.ErrAborted},
	} {
		t.Run(name, func(t *testing.T) {
			everyLane(t, func(t *testing.T, lane string) {
				job(t, lane, 2, func(r rank) {
					child, err := r.Dup(r.ctx) // whose end leaves the worker open
					require.NoError(r, err)
					w := newWindow[int](rank{r.TB, child, r.ctx, r.test}, 2)
					w.Local()[1] = 7
					require.NoError(r, w.Fence(r.ctx))
					require.NoError(r, errorOf(collectives.AtomicLoad(r.ctx, w, 0, 0)))
					require.NoError(r, r.Barrier(r.ctx))
					if r.Rank() == 1 {
						blames(r, untilFailure(r.ctx, w, 0), 0, c.kind)
						assert.ErrorIs(r, errorOf(w.WaitSignal(r.ctx, 0, 1)), c.kind)
					}
					require.NoError(r, c.end(r.ctx, child))
					for _, err := range everyUse(r.ctx, w, 0) {
						assert.ErrorContains(r, err, "the communicator is")
					}
					assert.Equal(r, 7, w.Local()[1])
					require.NoError(r, w.Close(r.ctx))
					assert.Nil(r, w.Local())
					require.NoError(r, r.Barrier(r.ctx))
				})
			})
		})
	}
}

func TestWindowsLeaveNothing(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		testenv.NewRole(t, "ranks", func(tb testing.TB, test *testenv.Pipe) {
			ctx := test.Context()
			use := func(closesFirst bool) {
				comms, err := collectives.Local(ctx, 2, collectives.WithLanes(lane))
				require.NoError(tb, err)
				each(comms, func(c *collectives.Comm) {
					w := newWindow[int](rank{tb, c, ctx, test}, 1)
					for other := range comms {
						w.IPut(other, 0, mem.Of([]int{1})) // it may still be opening the part at the end
					}
					if closesFirst {
						assert.NoError(tb, w.Close(ctx))
					}
					assert.NoError(tb, c.Close(ctx))
					assert.NoError(tb, w.Close(ctx))
				})
			}
			use(true) // Go's poller stays once it has been started
			before := inventory.Take()
			use(true)
			use(false)
			assert.Empty(tb, before.Leftovers(testenv.Patience/3))
		}).Start()
	})
}

func TestWindowNamesADeadRank(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		const victim = 2
		ranks := job(t, lane, 3, func(r rank) {
			w := newWindow[int](r, 2)
			w.Local()[1] = 7
			require.NoError(r, w.Fence(r.ctx))
			if r.Rank() == 0 { // rank 1 opens the victim's part only after its death
				require.NoError(r, errorOf(collectives.AtomicLoad(r.ctx, w, victim, 0)))
			}
			r.test.Reach("ready")
			blames(r, errorOf(w.WaitSignal(r.ctx, 0, 1)), victim, endpoint.ErrPeerFailed)
			blames(r, untilFailure(r.ctx, w, victim), victim, endpoint.ErrPeerFailed)
			blames(r, errorOf(w.IGet(victim, 0, mem.Of([]int{0})).Wait(r.ctx)), victim, endpoint.ErrPeerFailed)

			got := []int{0}
			require.NoError(r, w.Get(r.ctx, 1-r.Rank(), 1, got), "between survivors")
			assert.Equal(r, 7, got[0])
			r.test.Meet("read")

			blames(r, w.Fence(r.ctx), victim, endpoint.ErrPeerFailed)
			smaller, err := r.Shrink(r.ctx)
			require.NoError(r, err)
			assert.Equal(r, 7, w.Local()[1])
			blames(r, w.Close(r.ctx), victim, endpoint.ErrPeerFailed)
			assert.Nil(r, w.Local())
			r.Abort(nil)
			require.NoError(r, newWindow[int](rank{r.TB, smaller, r.ctx, r.test}, 1).Close(r.ctx))
			require.NoError(r, smaller.Close(r.ctx))
		})
		awaitAll(ranks, "ready")
		ranks[victim].Kill()
		awaitAll(ranks[:victim], "read")
		for _, p := range ranks[:victim] {
			p.Reach("read")
		}
	})
}

// Nothing can open the part of a stopped rank, so operations on it stay pending.
func TestWindowOfAStoppedRank(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		ranks := job(t, lane, 2, func(r rank) {
			w := newWindow[int](r, 2)
			r.test.Meet("made")
			if r.Rank() == 0 {
				kept, cancelled := w.IPut(1, 0, mem.Of([]int{1})), w.IPut(1, 1, mem.Of([]int{2}))
				cancelled.Cancel()
				assert.ErrorIs(r, errorOf(cancelled.Wait(r.ctx)), context.Canceled)
				soon, cancel := context.WithTimeout(r.ctx, time.Millisecond)
				defer cancel()
				for _, err := range []error{w.Get(soon, 1, 0, []int{0}), w.Flush(soon, 1)} {
					assert.ErrorIs(r, err, context.DeadlineExceeded)
					assert.ErrorContains(r, err, "rank 1")
				}
				assert.ErrorContains(r, errorOf(w.WaitSignal(soon, 5, 2)), "signal 5 of the window is 0, and has not reached 2")
				assert.Eventually(r, func() bool {
					return strings.Contains(r.Snapshot().String(), "open of rank 1's part of a window")
				}, testenv.Patience, time.Millisecond)
				r.test.Reach("gave up")
				require.NoError(r, errorOf(kept.Wait(r.ctx)))
			}
			require.NoError(r, w.Fence(r.ctx))
			assert.Equal(r, []int{r.Rank(), 0}, w.Local())
			require.NoError(r, w.Close(r.ctx))
		})
		awaitAll(ranks, "made")
		ranks[1].Stop()
		ranks[0].Reach("made")
		ranks[0].Await("gave up")
		ranks[1].Continue()
		ranks[1].Reach("made")
	})
}

func TestFenceThatCannotFlushBreaksTheCommunicator(t *testing.T) {
	ranks := job(t, "tcp", 2, func(r rank) {
		w := newWindow[int](r, 1)
		require.NoError(r, errorOf(collectives.AtomicLoad(r.ctx, w, 1, 0)))
		r.test.Meet("opened")
		if r.Rank() == 0 {
			require.NoError(r, w.Put(r.ctx, 1, 0, []int{1}))
			ended, cancel := context.WithCancelCause(r.ctx)
			cancel(errors.New("out of patience"))
			assert.ErrorContains(r, w.Fence(ended), "out of patience")
			r.test.Reach("gave up")
		} else {
			assert.ErrorContains(r, w.Fence(r.ctx), "rank 0: Fence")
		}
		assert.ErrorContains(r, w.Close(r.ctx), "the communicator is broken")
		r.test.Meet("closed")
		r.Abort(nil)
	})
	awaitAll(ranks, "opened")
	ranks[1].Stop()
	ranks[0].Reach("opened")
	ranks[0].Await("gave up")
	ranks[1].Continue()
	ranks[1].Reach("opened")
	awaitAll(ranks, "closed")
	for _, p := range ranks {
		p.Reach("closed")
	}
}
