package collectives_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

// split returns a child that is aborted when the test ends.
func split(ctx context.Context, tb testing.TB, c *collectives.Comm, color, key int) *collectives.Comm {
	tb.Helper()
	child, err := c.Split(ctx, color, key)
	assert.NoError(tb, err)
	tb.Cleanup(func() { child.Abort(nil) })
	return child
}

// twins returns a second communicator of the same ranks.
func twins(ctx context.Context, tb testing.TB, comms []*collectives.Comm) []*collectives.Comm {
	tb.Helper()
	children := make([]*collectives.Comm, len(comms))
	each(comms, func(c *collectives.Comm) { children[c.Rank()] = split(ctx, tb, c, 0, 0) })
	require.NotContains(tb, children, (*collectives.Comm)(nil))
	return children
}

// roll returns the name that each rank gives, in order.
func roll(ctx context.Context, tb testing.TB, c *collectives.Comm, name int) []int {
	tb.Helper()
	names := make([]int, c.Size())
	assert.NoError(tb, collectives.AllGather(ctx, c, names, []int{name}))
	return names
}

func works(ctx context.Context, tb testing.TB, comms []*collectives.Comm) {
	tb.Helper()
	sums(schedule.AllReduce, len(comms), 30_000, 0).drive(ctx, tb, comms, someRanks)
}

func TestSplitByColourAndKey(t *testing.T) {
	const out = collectives.NoRank
	colors := []int{7, math.MaxInt, 7, out, 0, 7, math.MaxInt, 7}
	keys := []int{5, math.MaxInt, -3, 0, 0, 5, math.MinInt, 4}
	groups := map[int][]int{7: {2, 7, 0, 5}, math.MaxInt: {6, 1}, 0: {4}}
	comms, ctx := local(t, len(colors))
	each(comms, func(c *collectives.Comm) {
		color := colors[c.Rank()]
		child := split(ctx, t, c, color, keys[c.Rank()])
		if color == out {
			assert.Nil(t, child)
		} else {
			assert.Equal(t, groups[color], roll(ctx, t, child, c.Rank()))
			assert.Equal(t, c.Rank(), groups[color][child.Rank()])
			for _, kind := range schedule.Kinds() {
				sums(kind, child.Size(), 9, child.Size()-1).part(child.Rank(), false).run(ctx, t, child)
			}
			assert.NoError(t, child.Close(ctx))
		}
		assert.Nil(t, split(ctx, t, c, out, 0))
	})
}

func TestNestedSplits(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 4, func(r rank) {
			backwards := split(r.ctx, r, r.Comm, 0, -r.Rank())
			half := split(r.ctx, r, backwards, backwards.Rank()%2, 0)
			if r.Rank()%2 == 0 { // so that the halves have made different numbers of communicators
				assert.NoError(r, split(r.ctx, r, half, half.Rank(), 0).Close(r.ctx))
			}
			again := split(r.ctx, r, r.Comm, 0, 0)
			assert.NoError(r, backwards.Close(r.ctx))
			assert.Equal(r, []int{r.Rank()%2 + 2, r.Rank() % 2}, roll(r.ctx, r, half, r.Rank()))
			assert.Equal(r, []int{0, 1, 2, 3}, roll(r.ctx, r, again, r.Rank()))

			status, err := collectives.SendRecv(r.ctx, half, []int{0}, 1-half.Rank(), 3, []int{0}, collectives.AnySource, 3)
			assert.NoError(r, err)
			assert.Equal(r, 1-half.Rank(), status.Source)
			assert.NoError(r, errors.Join(half.Close(r.ctx), again.Close(r.ctx)))
		})
	})
}

// apart checks that each of one rank's communicators gets its own messages only.
func apart(ctx context.Context, tb testing.TB, family []*collectives.Comm) {
	tb.Helper()
	got := make([]int, len(family))
	var reqs []collectives.Request
	for i, c := range family {
		reqs = append(reqs, c.IRecv(mem.Of(got[i:i+1]), collectives.AnySource, collectives.AnyTag))
	}
	for i := len(family) - 1; i >= 0; i-- {
		c := family[i]
		reqs = append(reqs, c.ISend(mem.Of([]int{i}), (c.Rank()+1)%c.Size(), 0))
	}
	assert.NoError(tb, collectives.WaitAll(ctx, reqs...))
	for i := range got {
		assert.Equal(tb, i, got[i], "a message crossed between communicators")
	}
}

// Each rank starts its goroutines in another order, and they all split at once.
func TestEightCommunicatorsOnEightGoroutines(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		const size, n = 3, 8
		job(t, lane, size, func(r rank) {
			family := make([]*collectives.Comm, 2*n)
			for i := range n {
				family[i] = split(r.ctx, r, r.Comm, 0, (r.Rank()+i)%size)
			}
			var wg sync.WaitGroup
			for turn := range n {
				i := (turn*(2*r.Rank()+1) + r.Rank()) % n
				wg.Go(func() {
					family[n+i] = split(r.ctx, r, family[i], 0, 0)
					for _, kind := range schedule.Kinds() {
						c := family[i+n*int(kind%2)]
						sums(kind, size, 1+i*i*100, i%size).part(c.Rank(), i%2 == 0).run(r.ctx, r, c)
					}
				})
			}
			wg.Wait()
			apart(r.ctx, r, append(family, r.Comm))
			for _, c := range family {
				assert.NoError(r, c.Close(r.ctx))
			}
		})
	})
}

func TestParentAndChildCloseInEitherOrder(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		for _, parentFirst := range []bool{false, true} {
			t.Run(fmt.Sprint("parent first ", parentFirst), func(t *testing.T) {
				defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
				last, ctx := local(t, 3, collectives.WithLanes(lane))
				first := twins(ctx, t, last)
				if parentFirst {
					first, last = last, first
				}
				unmatched := first[0].IRecv(mem.Buffer{}, 1, 0)
				for _, c := range first {
					require.NoError(t, c.Close(ctx))
					assert.ErrorIs(t, c.Barrier(ctx), endpoint.ErrClosed)
					_, err := c.Split(ctx, 0, 0)
					assert.ErrorIs(t, err, endpoint.ErrClosed)
				}
				_, err := unmatched.Wait(ctx)
				assert.ErrorIs(t, err, endpoint.ErrClosed)
				works(ctx, t, last)
				for _, c := range last {
					assert.NoError(t, c.Close(ctx))
				}
			})
		}
	})
}

func TestChildrenCloseWithUnmatchedSendsOnBothSides(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		comms, ctx := local(t, 2, collectives.WithLanes(lane))
		each(twins(ctx, t, comms), func(c *collectives.Comm) {
			c.ISend(mem.Of([]int{1}), 1-c.Rank(), 0)
			send := c.ISendSync(mem.Of(make([]byte, 1<<20)), 1-c.Rank(), 0)
			assert.NotErrorIs(t, c.Close(ctx), context.DeadlineExceeded)
			_, err := send.Wait(ctx)
			assert.ErrorIs(t, err, endpoint.ErrPeerClosed)
		})
		each(twins(ctx, t, comms), func(c *collectives.Comm) { apart(ctx, t, []*collectives.Comm{comms[c.Rank()], c}) })
	})
}

func TestChildCloseWaitsForItsSends(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		comms, ctx := local(t, 2, collectives.WithLanes(lane))
		children := twins(ctx, t, comms)
		require.NoError(t, collectives.Send(ctx, children[0], []int{7}, 1, 1))
		closed := blockedClose(ctx, t, children[0])
		works(ctx, t, comms)
		assert.Empty(t, closed)

		got := make([]int, 2)
		_, err := collectives.Recv(ctx, children[1], got[:1], 0, 0)
		require.NoError(t, err)
		require.NoError(t, <-closed)
		_, err = collectives.Recv(ctx, children[1], got[1:], 0, 1)
		require.NoError(t, err)
		assert.Equal(t, []int{1, 7}, got)
	})
}

func TestNobodyWaitsForARankThatClosedAChild(t *testing.T) {
	for name, wait := range map[string]func(context.Context, *collectives.Comm) error{
		"send": func(ctx context.Context, c *collectives.Comm) error {
			return collectives.WaitAll(ctx, c.ISendSync(mem.Of([]int{1}), 0, 0))
		},
		"receive": func(ctx context.Context, c *collectives.Comm) error {
			return collectives.WaitAll(ctx, c.IRecv(mem.Buffer{}, 0, 0))
		},
		"collective": func(ctx context.Context, c *collectives.Comm) error { return c.Barrier(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, waiter := range []int{1, 3} { // rank 3 has no connection to rank 0 yet
				comms, ctx := local(t, 6, collectives.WithSetting("TAGWIRE_ALGORITHM", "ring"))
				children := twins(ctx, t, comms)
				require.Empty(t, comms[3].Lanes(0))
				require.NoError(t, children[0].Close(ctx))
				if name == "collective" {
					each(children[1:], func(c *collectives.Comm) { blames(t, wait(ctx, c), 0, endpoint.ErrPeerClosed) })
				} else {
					blames(t, wait(ctx, children[waiter]), 0, endpoint.ErrPeerClosed)
				}
				works(ctx, t, comms)
			}
		})
	}
}

// A rank that leaves at once must not fail those that are still in the call.
func TestCloseStraightAfterACollective(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		comms, ctx := local(t, testenv.Sized(7, 4), collectives.WithLanes(lane))
		everyMethod(t, comms, func(kind schedule.Kind, _ schedule.Algorithm) {
			each(comms, func(c *collectives.Comm) {
				child := split(ctx, t, c, 0, 0)
				sums(kind, c.Size(), 3, 2).part(c.Rank(), false).run(ctx, t, child)
				assert.NoError(t, child.Close(ctx))
			})
		})
	})
}

func TestABreakStaysInItsCommunicator(t *testing.T) {
	for name, spoil := range map[string]func(c *collectives.Comm){
		"abort":        func(c *collectives.Comm) { c.Abort(errors.New("enough")) },
		"cancel":       func(c *collectives.Comm) { c.IBarrier().Cancel() },
		"bad argument": func(c *collectives.Comm) { c.IBroadcast(mem.Of([]int{0}), 99) },
	} {
		t.Run(name, func(t *testing.T) {
			everyLane(t, func(t *testing.T, lane string) {
				comms, ctx := local(t, 4, collectives.WithLanes(lane))
				sibling, halves := twins(ctx, t, comms), make([]*collectives.Comm, 4)
				each(comms, func(c *collectives.Comm) { halves[c.Rank()] = split(ctx, t, c, c.Rank()/2, 0) })

				stuck := halves[2].ISendSync(mem.Of(make([]byte, 1<<20)), 1, 0)
				spoil(halves[3])
				_, err := stuck.Wait(ctx)
				assert.ErrorContains(t, err, "the communicator is broken: rank 1: ")
				works(ctx, t, halves[:2])
				works(ctx, t, sibling)
				works(ctx, t, comms)

				spoil(comms[1])
				assert.ErrorContains(t, comms[0].Barrier(ctx), "rank 1: ")
				works(ctx, t, sibling)
			})
		})
	}
}

// Such a rank has nothing left open, so its connections end too.
func TestAbortSparesWhatTheRankHadClosed(t *testing.T) {
	comms, ctx := local(t, 3)
	children := twins(ctx, t, comms)
	require.NoError(t, comms[2].Close(ctx))
	children[2].Abort(nil)
	for _, c := range children[:2] {
		blames(t, c.Barrier(ctx), 2, endpoint.ErrAborted)
	}
	short, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, err := collectives.Recv(short, comms[0], []int{}, 1, 0)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestDeathBreaksOnlyTheVictimsCommunicators(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		const victim = 3
		ranks := job(t, lane, 4, func(r rank) {
			half := split(r.ctx, r, r.Comm, r.Rank()/2, 0)
			r.test.Reach("split")
			if r.Rank() == victim {
				r.test.Linger()
				return
			}
			blames(r, r.Barrier(r.ctx), victim, endpoint.ErrPeerFailed)
			if r.Rank() == 2 {
				blames(r, half.Barrier(r.ctx), 1, endpoint.ErrPeerFailed)
			} else {
				sums(schedule.AllReduce, 2, 100, 0).part(half.Rank(), false).run(r.ctx, r, half)
			}
			r.test.Meet("done")
			r.Abort(nil)
		})
		awaitAll(ranks, "split")
		ranks[victim].Kill()
		awaitAll(ranks[:victim], "done")
		for _, p := range ranks[:victim] {
			p.Reach("done")
		}
	})
}

// The first rank to finish breaks the parent, while others may be in the Split.
func TestSplitThatFailsSomewhereBreaksItsChildren(t *testing.T) {
	const size = 8
	comms, ctx := local(t, size, collectives.WithSetting("TAGWIRE_ALGORITHM", "ring"))
	for partial := 0; partial < 3 && !t.Failed(); {
		var children [size]*collectives.Comm
		parents := twins(ctx, t, comms)
		each(parents, func(c *collectives.Comm) {
			children[c.Rank()], _ = c.Split(ctx, c.Rank()%2, 0)
			c.Abort(nil)
		})
		each(comms, func(c *collectives.Comm) {
			child := children[c.Rank()]
			if child == nil {
				return
			}
			var absent []int
			for r := range child.Size() {
				if children[2*r+c.Rank()%2] == nil {
					absent = append(absent, r)
				}
			}
			var blamed *collectives.RankError
			if err := child.Barrier(ctx); absent == nil {
				assert.NoError(t, err)
			} else if assert.ErrorContains(t, err, "its Split failed") && assert.ErrorAs(t, err, &blamed) {
				assert.Contains(t, absent, blamed.Rank)
			}
			assert.NoError(t, child.Close(ctx))
		})
		if slices.Contains(children[:], nil) && children != [size]*collectives.Comm{} {
			partial++
		}
	}
}

// Ranks 0 and 3 are not neighbours, and the ranks that would pass news on are gone.
func TestABreakReachesARankThatConnectsLater(t *testing.T) {
	comms, ctx := local(t, 8, collectives.WithSetting("TAGWIRE_ALGORITHM", "ring"))
	pair := make([]*collectives.Comm, len(comms))
	each(comms, func(c *collectives.Comm) {
		if c.Rank() == 0 || c.Rank() == 3 {
			pair[c.Rank()] = split(ctx, t, c, 0, 0)
			return
		}
		split(ctx, t, c, collectives.NoRank, 0)
		assert.NoError(t, c.Close(ctx))
	})
	require.Empty(t, comms[3].Lanes(0))
	require.Error(t, collectives.Broadcast(ctx, pair[0], []int{0}, 99))
	assert.ErrorContains(t, pair[3].Barrier(ctx), "rank 0: Broadcast: root 99 is out of range")
}
