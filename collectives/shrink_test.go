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

// census returns the number in first of each of c's ranks, as those ranks give it.
func census(ctx context.Context, c, first *collectives.Comm) ([]int, error) {
	all := make([]int, c.Size())
	return all, collectives.AllGather(ctx, c, all, []int{first.Rank()})
}

// translated is census as this rank has it.
func translated(c, first *collectives.Comm) (ranks []int) {
	for rank := range c.Size() {
		ranks = append(ranks, c.Translate(rank, first))
	}
	return ranks
}

// shrinks requires Shrink to give a working communicator of some of first's ranks.
func shrinks(ctx context.Context, tb testing.TB, c, first *collectives.Comm, want ...int) *collectives.Comm {
	tb.Helper()
	shrunk, err := c.Shrink(ctx)
	require.NoError(tb, err)
	assert.Equal(tb, want, translated(shrunk, first))
	got, err := census(ctx, shrunk, first)
	assert.NoError(tb, err)
	assert.Equal(tb, want, got)
	return shrunk
}

func upTo(size int, but ...int) (ranks []int) {
	for rank := range size {
		if !slices.Contains(but, rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func TestWorkGoesOnAfterADeath(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		for _, c := range []struct{ size, victim int }{{4, 0}, {4, 2}, {2, 0}} {
			t.Run(fmt.Sprint(c.victim, " of ", c.size), func(t *testing.T) {
				ranks := job(t, lane, c.size, func(r rank) {
					data := make([]float32, 1<<16)
					err := r.Barrier(r.ctx)
					r.test.Reach("looping")
					for err == nil {
						err = collectives.AllReduce(r.ctx, r.Comm, data, data, collectives.Sum)
					}
					blames(r, err, c.victim, endpoint.ErrPeerFailed)
					shrunk := shrinks(r.ctx, r, r.Comm, r.Comm, upTo(c.size, c.victim)...)
					assert.Equal(r, []int{c.victim}, r.FailedRanks())
					assert.Empty(r, shrunk.FailedRanks())
					assert.Equal(r, collectives.NoRank, r.Translate(c.victim, shrunk))
					if r.Rank()%2 == 0 { // either order closes cleanly
						assert.NoError(r, r.Close(r.ctx))
					}
					assert.NoError(r, shrunk.Close(r.ctx))
				})
				awaitAll(ranks, "looping")
				ranks[c.victim].Kill()
			})
		}
	})
}

// The victims die in Shrink, which the last rank holds up; or just as it ends.
func TestDeathsDuringShrink(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		for _, held := range []bool{true, false} {
			t.Run(fmt.Sprint("held ", held), func(t *testing.T) {
				const size, last = 6, 5
				ranks := job(t, lane, size, func(r rank) {
					r.test.Reach("joined")
					if r.Rank() == last {
						r.test.Await("go")
					}
					var history [][]int
					for c := r.Comm; c.Size() > 4; {
						shrunk, err := c.Shrink(r.ctx)
						require.NoError(r, err)
						c.Abort(nil)
						c, history = shrunk, append(history, translated(shrunk, r.Comm))
						if c.Size() > 4 {
							_, err = collectives.Recv(r.ctx, c, []int{}, collectives.AnySource, 0)
							assert.ErrorIs(r, err, endpoint.ErrPeerFailed)
							continue
						}
						got, err := census(r.ctx, c, r.Comm)
						assert.NoError(r, err)
						assert.Equal(r, []int{1, 3, 4, 5}, got)
						assert.NoError(r, c.Close(r.ctx))
					}
					r.test.Tell(history)
				})
				awaitAll(ranks, "joined")
				ranks[2].Kill()
				if held {
					ranks[0].Kill()
				}
				ranks[last].Reach("go")
				if !held {
					ranks[0].Kill()
				}
				history := testenv.Hear[[][]int](ranks[1].Pipe)
				for _, p := range ranks[3:] {
					assert.Equal(t, history, testenv.Hear[[][]int](p.Pipe))
				}
			})
		}
	})
}

// killTogether leaves no victim time to pass on the news of another.
func killTogether(ranks []*testenv.Process, victims ...int) {
	for _, v := range victims {
		ranks[v].Stop()
	}
	for _, v := range victims {
		ranks[v].Kill()
	}
}

func TestNewsReachesARankWhoseNeighboursHaveAllDied(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		ranks := job(t, lane, 8, func(r rank) {
			r.test.Reach("joined")
			for len(r.FailedRanks()) < 6 && r.ctx.Err() == nil {
				time.Sleep(5 * time.Millisecond)
			}
			assert.Equal(r, upTo(8, 0, 5), r.FailedRanks())
			r.test.Meet("heard")
			r.Abort(nil)
		})
		awaitAll(ranks, "joined")
		killTogether(ranks, 1, 2, 4, 6, 7)
		ranks[3].Kill()
		survivors := []*testenv.Process{ranks[0], ranks[5]}
		awaitAll(survivors, "heard")
		for _, p := range survivors {
			p.Reach("heard")
		}
	})
}

func TestSurvivorsFindEachOtherWhenAllNeighboursDie(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		survivors, victims := []int{0, 3, 5}, []int{1, 2, 4, 6, 7}
		ranks := job(t, lane, 8, func(r rank) {
			r.test.Meet("joined")
			shrunk := shrinks(r.ctx, r, r.Comm, r.Comm, survivors...)
			r.Abort(nil)
			r.test.Reach("shrunk")
			_, err := collectives.Recv(r.ctx, shrunk, []int{}, collectives.AnySource, 0)
			blames(r, err, 1, endpoint.ErrPeerFailed)
			assert.NoError(r, shrinks(r.ctx, r, shrunk, r.Comm, 0, 5).Close(r.ctx))
			assert.NoError(r, shrunk.Close(r.ctx))
		})
		awaitAll(ranks, "joined")
		killTogether(ranks, victims...)
		for _, s := range survivors {
			ranks[s].Reach("joined")
		}
		for _, s := range survivors {
			ranks[s].Await("shrunk")
		}
		ranks[3].Kill()
	})
}

func TestRankThatWasGivenUpCannotShrink(t *testing.T) {
	t.Parallel()
	const sleeper = 0
	processLanes(t, func(t *testing.T, lane string) {
		t.Parallel()
		for _, exited := range []bool{true, false} { // to the sleeper, that looks as if they had died
			t.Run(fmt.Sprint("others have exited ", exited), func(t *testing.T) {
				t.Parallel()
				ranks := job(t, lane, 3, func(r rank) {
					r.test.Meet("joined")
					if r.Rank() == sleeper {
						_, err := r.Shrink(r.ctx)
						assert.ErrorIs(r, err, endpoint.ErrAborted)
						r.Abort(err)
						return
					}
					shrunk := shrinks(r.ctx, r, r.Comm, r.Comm, 1, 2)
					r.Abort(nil)
					r.test.Meet("shrunk")
					assert.NoError(r, shrunk.Barrier(r.ctx))
					assert.NoError(r, shrunk.Close(r.ctx))
				}, collectives.WithSetting("LIVENESS", "2s"))
				awaitAll(ranks, "joined")
				ranks[sleeper].Stop()
				for _, p := range ranks {
					p.Reach("joined")
				}
				awaitAll(ranks[1:], "shrunk")
				if !exited {
					ranks[sleeper].Continue()
					ranks[sleeper].Wait()
				}
				ranks[1].Reach("shrunk")
				ranks[2].Reach("shrunk")
				if exited {
					ranks[1].Wait()
					ranks[2].Wait()
					ranks[sleeper].Continue()
				}
			})
		}
	})
}

// No third rank can tell the sleeper that it has been given up.
func TestOfTwoRanksOnlyRankZeroGoesOnWithoutASilentOne(t *testing.T) {
	t.Parallel()
	for sleeper := range 2 {
		t.Run(fmt.Sprint("sleeper ", sleeper), func(t *testing.T) {
			t.Parallel()
			ranks := job(t, "tcp", 2, func(r rank) {
				defer r.Abort(nil)
				r.test.Meet("joined")
				if r.Rank() == 0 {
					if sleeper == 0 { // or rank 1 would count as failing during the call, and might be kept
						_, err := collectives.Recv[byte](r.ctx, r.Comm, nil, collectives.AnySource, 0)
						require.Error(r, err)
					}
					assert.NoError(r, shrinks(r.ctx, r, r.Comm, r.Comm, 0).Close(r.ctx))
					return
				}
				_, err := r.Shrink(r.ctx)
				assert.ErrorIs(r, err, endpoint.ErrAborted)
				assert.ErrorContains(r, err, "this rank has no majority of the 2 not known to be dead, only rank 1")
			}, collectives.WithSetting("LIVENESS", "2s"))
			awaitAll(ranks, "joined")
			ranks[sleeper].Stop()
			for _, p := range ranks {
				p.Reach("joined")
			}
			ranks[1-sleeper].Wait()
			ranks[sleeper].Continue()
		})
	}
}

func TestShortStopHarmsNobody(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		ranks := job(t, lane, 3, func(r rank) {
			r.test.Meet("joined")
			assert.NoError(r, r.Barrier(r.ctx))
			assert.NoError(r, shrinks(r.ctx, r, r.Comm, r.Comm, 0, 1, 2).Close(r.ctx))
		})
		awaitAll(ranks, "joined")
		ranks[1].Stop()
		for _, p := range ranks {
			p.Reach("joined")
		}
		time.Sleep(100 * time.Millisecond) // for the others to fall asleep in the barrier
		ranks[1].Continue()
	})
}

func TestShrinksAndSplitsCompose(t *testing.T) {
	comms, ctx := local(t, 7)
	each(comms, func(first *collectives.Comm) {
		same := shrinks(ctx, t, first, first, upTo(7)...)
		defer same.Abort(nil)
		assert.NoError(t, first.Barrier(ctx), "a healthy communicator stays usable")
		_, err := first.Shrink(ctx)
		assert.ErrorContains(t, err, "has called Shrink on the communicator before")

		half, err := same.Split(ctx, first.Rank()%2, -first.Rank())
		require.NoError(t, err)
		defer half.Abort(nil)
		assert.NoError(t, first.Barrier(ctx))
		switch first.Rank() {
		case 6:
			half.Abort(nil)
		case 3:
			assert.NoError(t, half.Close(ctx))
		default:
			want := [][]int{{4, 2, 0}, {5, 1}}[first.Rank()%2]
			once := shrinks(ctx, t, half, first, want...)
			assert.NoError(t, shrinks(ctx, t, once, first, want...).Close(ctx))
			assert.NoError(t, once.Close(ctx))
		}
		assert.NoError(t, same.Barrier(ctx))
		assert.NoError(t, same.Close(ctx))
		assert.NoError(t, half.Close(ctx))
		assert.NoError(t, first.Close(ctx))
	})
}

func TestRanksMayCloseEverythingAtOnce(t *testing.T) {
	for range 10 {
		comms, ctx := local(t, 9)
		each(comms, func(c *collectives.Comm) {
			shrunk, err := c.Shrink(ctx)
			require.NoError(t, err)
			assert.Equal(t, 9, shrunk.Size())
			assert.NoError(t, c.Close(ctx))
			assert.NoError(t, shrunk.Close(ctx))
		})
	}
}

func TestShrinkOutOfTimeNamesTheLateRank(t *testing.T) {
	const size, late = 8, 7 // rank 0 waits for it only by way of others
	comms, ctx := local(t, size)
	gaveUp := make(chan struct{})
	each(comms, func(c *collectives.Comm) {
		switch c.Rank() {
		case 0:
			defer close(gaveUp)
			short, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
			defer cancel()
			_, err := c.Shrink(short)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorContains(t, err, "Shrink was waiting for rank")
			assert.ErrorContains(t, err, "rank 7 has not begun it")
			return
		case late:
			<-gaveUp
		}
		assert.NoError(t, shrinks(ctx, t, c, c, upTo(size, 0)...).Close(ctx))
	})
}

// Whenever a rank's context ends, the others leave it out or are told that it is missing.
func TestShrinkCancelledAtAnyMoment(t *testing.T) {
	for round := range 40 {
		comms, ctx := local(t, 4)
		quitter, results := round%4, make([]*collectives.Comm, 4)
		each(comms, func(c *collectives.Comm) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			if c.Rank() == quitter {
				defer time.AfterFunc(time.Duration(round*round)*time.Microsecond, cancel).Stop()
			}
			shrunk, err := c.Shrink(ctx)
			assert.True(t, err == nil || c.Rank() == quitter && errors.Is(err, context.Canceled), "%v", err)
			results[c.Rank()] = shrunk
		})
		results = slices.DeleteFunc(results, func(c *collectives.Comm) bool { return c == nil })
		each(results, func(c *collectives.Comm) {
			assert.Equal(t, translated(results[0], comms[0]), translated(c, comms[0]))
			if err := c.Barrier(ctx); c.Size() == len(results) {
				assert.NoError(t, err)
			} else {
				blames(t, err, quitter, endpoint.ErrAborted)
			}
		})
		each(slices.Concat(results, comms), func(c *collectives.Comm) { c.Abort(nil) })
	}
}

func TestOldTrafficGivesBackItsCredit(t *testing.T) {
	comms, ctx := local(t, 2, collectives.WithSetting("UNEXPECTED_LIMIT", "1M"))
	data := make([]byte, 1<<10)
	for range 2000 {
		comms[0].ISend(mem.Of(data), 1, 0)
	}
	require.NoError(t, collectives.WaitAll(ctx, comms[0].IBarrier(), comms[1].IBarrier()))
	comms[0].IBarrier().Cancel()
	each(comms, func(c *collectives.Comm) {
		shrunk := shrinks(ctx, t, c, c, 0, 1)
		if c.Rank() == 0 { // with no receive posted, these complete only on credit
			for range 100 {
				assert.NoError(t, collectives.Send(ctx, shrunk, data[:512], 1, 0))
			}
		}
		assert.NoError(t, shrunk.Barrier(ctx))
		if c.Rank() == 1 {
			status, err := collectives.Recv(ctx, shrunk, make([]byte, 1<<10), 0, 0)
			assert.NoError(t, err)
			assert.Equal(t, 512, status.Count)
		}
		assert.NoError(t, shrunk.Close(ctx))
	})
}
