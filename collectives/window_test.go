package collectives_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

// newWindow returns a window for one rank of a job.
func newWindow[T any](r rank, n int) *collectives.Window[T] {
	r.Helper()
	w, err := collectives.NewWindow[T](r.ctx, r.Comm, n)
	require.NoError(r, err)
	return w
}

// newWindows returns a window for each rank in this process. They are freed when the test ends.
func newWindows[T any](ctx context.Context, tb testing.TB, comms []*collectives.Comm, n int) []*collectives.Window[T] {
	windows, errs := make([]*collectives.Window[T], len(comms)), make([]error, len(comms))
	each(comms, func(c *collectives.Comm) { windows[c.Rank()], errs[c.Rank()] = collectives.NewWindow[T](ctx, c, n) })
	require.Equal(tb, make([]error, len(comms)), errs)
	tb.Cleanup(func() {
		for rank, w := range windows {
			comms[rank].Abort(nil)
			assert.NoError(tb, w.Close(context.WithoutCancel(ctx)))
		}
	})
	return windows
}

// A cell's size is no power of two.
type cell struct{ From, To, Index int16 }

func cells(from, to, n int) []cell {
	all := make([]cell, n)
	for i := range all {
		all[i] = cell{int16(from), int16(to), int16(i)}
	}
	return all
}

func TestWindowPutsAndGets(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		blocks := []int{0, 1, 30_001} // what each rank takes from every rank, itself included
		job(t, lane, len(blocks), func(r rank) {
			w := newWindow[cell](r, blocks[r.Rank()]*r.Size())
			assert.Equal(r, make([]cell, blocks[r.Rank()]*r.Size()), w.Local())
			require.NoError(r, w.Fence(r.ctx))
			var want []cell
			for other, n := range blocks {
				assert.Equal(r, n*r.Size(), w.Len(other))
				require.NoError(r, w.Put(r.ctx, other, n*r.Rank(), cells(r.Rank(), other, n)))
				want = append(want, cells(other, r.Rank(), blocks[r.Rank()])...)
			}
			require.NoError(r, w.Fence(r.ctx))
			assert.True(r, slices.Equal(want, w.Local()))

			next := (r.Rank() + 1) % r.Size()
			for other, n := range blocks {
				got := make([]cell, n)
				require.NoError(r, w.Get(r.ctx, other, n*next, got))
				assert.True(r, slices.Equal(cells(next, other, n), got))
			}
			require.NoError(r, w.Close(r.ctx))
		})
	})
}

// The first round comes before the parts are open. In both, only the fence completes the requests.
func TestFenceCompletesRequests(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 3, func(r rank) {
			w := newWindow[int64](r, 8)
			w.Local()[7] = int64(100 + r.Rank())
			require.NoError(r, r.Barrier(r.ctx))
			for round := int64(1); round <= 2; round++ {
				var requests []collectives.Request
				column, got := []int64{round, -1, int64(r.Rank())}, make([]int64, r.Size())
				for other := range r.Size() {
					requests = append(requests,
						w.IPut(other, 2*r.Rank(), mem.Strided(column, 2, 1, 2)),
						w.IAccumulate(other, 6, collectives.Sum, mem.Of([]int64{10})),
						w.IGet(other, 7, mem.Of(got[other:][:1])))
				}
				require.NoError(r, w.Fence(r.ctx))
				assert.Equal(r, []int64{round, 0, round, 1, round, 2, 30 * round}, w.Local()[:7])
				assert.Equal(r, []int64{100, 101, 102}, got)
				for _, request := range requests {
					assert.True(r, request.Test())
					status, err := request.Wait(r.ctx)
					require.NoError(r, err)
					assert.Zero(r, status)
				}
				require.NoError(r, w.Fence(r.ctx))
			}
			require.NoError(r, w.Close(r.ctx))
		})
	})
}

// Every goroutine of every rank draws tickets from rank 0, and adds to a total under a lock there.
func TestWindowAtomicsFromManyGoroutines(t *testing.T) {
	const size, goroutines, rounds = 3, 4, 10
	const tickets, lock, total, accumulated = 0, 1, 2, 3
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, size, func(r rank) {
			w := newWindow[int](r, 4)
			addUnderLock := func(n int) {
				for holder := 1; holder != 0; {
					var err error
					holder, err = collectives.CompareAndSwap(r.ctx, w, 0, lock, 0, 1)
					require.NoError(r, err)
				}
				sum := []int{0}
				require.NoError(r, w.Get(r.ctx, 0, total, sum))
				require.NoError(r, w.Put(r.ctx, 0, total, []int{sum[0] + n}))
				require.NoError(r, w.Flush(r.ctx, 0))
				held, err := collectives.FetchAndOp(r.ctx, w, 0, lock, collectives.Replace, 0)
				require.NoError(r, err)
				assert.Equal(r, 1, held)
			}
			var wg sync.WaitGroup
			for range goroutines {
				wg.Go(func() {
					var sum int
					for range rounds {
						ticket, err := collectives.FetchAndOp(r.ctx, w, 0, tickets, collectives.Sum, 1)
						assert.NoError(r, err)
						assert.NoError(r, w.Accumulate(r.ctx, 0, accumulated, collectives.Sum, []int{ticket}))
						sum += ticket
					}
					addUnderLock(sum)
				})
			}
			wg.Wait()
			require.NoError(r, w.Fence(r.ctx))

			const n = size * goroutines * rounds
			for offset, want := range []int{tickets: n, lock: 0, total: n * (n - 1) / 2, accumulated: n * (n - 1) / 2} {
				got, err := collectives.AtomicLoad(r.ctx, w, 0, offset)
				require.NoError(r, err)
				assert.Equal(r, want, got, "at offset %d", offset)
			}
			require.NoError(r, w.Close(r.ctx))
		})
	})
}

func TestSignalsPassDataRoundARing(t *testing.T) {
	const laps, last = 20, collectives.WindowSignals - 1
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 3, func(r rank) {
			w := newWindow[uint8](r, 1+r.Rank()) // so that the signals follow no whole word
			next := (r.Rank() + 1) % r.Size()
			if next == 0 {
				require.NoError(r, w.PutSignal(r.ctx, next, 0, nil, last))
			}
			for lap := range laps {
				count, err := w.WaitSignal(r.ctx, last, uint64(lap+1))
				require.NoError(r, err)
				assert.EqualValues(r, lap+1, count)
				assert.EqualValues(r, lap*r.Size()+r.Rank(), w.Local()[0])
				if next != 0 || lap < laps-1 {
					require.NoError(r, w.PutSignal(r.ctx, next, 0, []uint8{w.Local()[0] + 1}, last))
				}
			}
			count, err := w.WaitSignal(r.ctx, 0, 0)
			require.NoError(r, err)
			assert.Zero(r, count, "another signal")
			require.NoError(r, w.Close(r.ctx))
		})
	})
}

func TestWindowOfOneRank(t *testing.T) {
	comms, ctx := local(t, 1)
	w := newWindows[float32](ctx, t, comms, 1)[0]
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(t, errorOf(w.WaitSignal(ctx, 3, 1))) })
	assert.Eventually(t, func() bool {
		return strings.Contains(comms[0].Snapshot().String(), "wait for a signal of a window")
	}, testenv.Patience, time.Millisecond)
	assert.NoError(t, w.PutSignal(ctx, 0, 0, []float32{1.5}, 3))
	wg.Wait()
	assert.Equal(t, []float32{1.5}, w.Local())
}

func TestFenceAcrossHosts(t *testing.T) {
	comms, ctx := onHosts(t, "aabc", collectives.WithLanes("tcp"))
	windows := newWindows[float64](ctx, t, comms, 50_000)
	ones := slices.Repeat([]float64{1}, 50_000)
	each(comms, func(c *collectives.Comm) {
		w := windows[c.Rank()]
		for other := range comms {
			assert.NoError(t, w.Accumulate(ctx, other, 0, collectives.Sum, ones))
		}
		assert.NoError(t, w.Fence(ctx))
		assert.True(t, slices.Equal(slices.Repeat([]float64{4}, len(ones)), w.Local()))
	})
}

func TestWindowConnectsOnlyWhenUsed(t *testing.T) {
	const size, far = 16, 5 // rank 5 is no power of two away from rank 0
	comms, ctx := local(t, size)
	force(t, comms, "allgather=bruck, barrier=dissemination")
	windows := newWindows[int](ctx, t, comms, 1)
	each(comms, func(c *collectives.Comm) { assert.NoError(t, windows[c.Rank()].Fence(ctx)) })
	require.NoError(t, windows[0].Flush(ctx, far))
	assert.Empty(t, comms[0].Lanes(far))

	require.NoError(t, windows[0].Put(ctx, far, 0, []int{7}))
	assert.NotEmpty(t, comms[0].Lanes(far))
}

func TestWindowAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 2, func(r rank) {
			w, data := newWindow[float64](r, 4), make([]float64, 4)
			once := func() {
				_, fetched := collectives.FetchAndOp(r.ctx, w, 1, 0, collectives.Max, 1)
				_, swapped := collectives.CompareAndSwap(r.ctx, w, 1, 0, 1, 2)
				_, started := w.IAccumulate(1, 0, collectives.Sum, mem.Of(data)).Wait(r.ctx)
				for _, err := range [...]error{
					fetched, swapped, started, w.Put(r.ctx, 1, 0, data), w.PutSignal(r.ctx, 1, 0, data, 0), w.Get(r.ctx, 1, 0, data),
					w.Accumulate(r.ctx, 1, 0, collectives.Sum, data), w.Flush(r.ctx, 1), w.FlushAll(r.ctx),
				} {
					require.NoError(r.TB, err)
				}
			}
			if r.Rank() == 0 {
				once()
				assert.Zero(r, testing.AllocsPerRun(40, once))
			}
			require.NoError(r, w.Close(r.ctx))
		})
	})
}

func BenchmarkWindow(b *testing.B) {
	comms, ctx := local(b, 2, collectives.WithLanes("shm"))
	w, data := newWindows[uint64](ctx, b, comms, 1)[0], []uint64{0}
	for _, op := range []struct {
		name string
		do   func() error
	}{
		{"Put", func() error { return w.Put(ctx, 1, 0, data) }},
		{"Get", func() error { return w.Get(ctx, 1, 0, data) }},
		{"Accumulate", func() error { return w.Accumulate(ctx, 1, 0, collectives.Sum, data) }},
		{"FetchAndOp", func() error { _, err := collectives.FetchAndOp(ctx, w, 1, 0, collectives.Sum, 1); return err }},
		{"Flush", func() error { return w.Flush(ctx, 1) }},
	} {
		b.Run(op.name, func(b *testing.B) {
			for b.Loop() {
				if err := op.do(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
