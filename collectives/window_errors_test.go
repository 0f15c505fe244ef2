package collectives_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
)

// errorOf drops a call's first result.
func errorOf[T any](_ T, err error) error { return err }

func TestWindowRefusesBadArguments(t *testing.T) {
	comms, ctx := local(t, 2)
	floats, bytes := newWindows[float64](ctx, t, comms, 3), newWindows[uint8](ctx, t, comms, 3)[0]
	w, two := floats[0], []float64{1, 2}
	var none *collectives.Window[float64]
	for _, opened := range []bool{false, true} {
		if opened {
			require.NoError(t, w.Get(ctx, 1, 3, nil))
		}
		for _, c := range []struct {
			err  error
			want string
		}{
			{w.Put(ctx, 2, 0, two), "rank 2 is out of range, for the window has ranks 0 to 1"},
			{w.Flush(ctx, collectives.AnySource), "is out of range"},
			{w.Put(ctx, 1, 2, two), "cannot put 2 elements at offset 2: that is out of range, for rank 1's part of the window has 3"},
			{w.Get(ctx, 1, -1, two), "cannot get 2 elements at offset -1"},
			{w.Get(ctx, 1, 4, nil), "cannot get 0 elements at offset 4"},
			{w.Accumulate(ctx, 1, math.MaxInt, collectives.Sum, two), "out of range"},
			{errorOf(w.IPut(1, 1<<61, mem.Of(two)).Wait(ctx)), "out of range"},
			{errorOf(collectives.AtomicLoad(ctx, w, 1, 3)), "cannot load 1 element at offset 3"},
			{errorOf(collectives.CompareAndSwap(ctx, w, collectives.NoRank, 0, 0, 1)), "NoRank has no element"},
			{errorOf(w.IGet(1, 0, mem.Of([]int64{0})).Wait(ctx)), "cannot get elements of type int64 in a window of float64"},
			{errorOf(w.IPut(1, 0, mem.Strided(two, 2, 2, 2)).Wait(ctx)), "past the end"},
			{w.Accumulate(ctx, 1, 0, collectives.BitOr, two), "operator or is for integers, not float64"},
			{errorOf(w.IAccumulate(1, 0, collectives.Avg, mem.Of(two)).Wait(ctx)), "operator avg is not for windows"},
			{errorOf(collectives.FetchAndOp(ctx, w, 1, 0, collectives.Op{}, 1)), "the zero Op"},
			{bytes.Accumulate(ctx, 1, 0, collectives.Sum, []uint8{1}), "32 or 64 bits are updated atomically, and the window has uint8"},
			{w.PutSignal(ctx, 1, 0, two, collectives.WindowSignals), "signal 64 is out of range"},
			{errorOf(w.WaitSignal(ctx, -1, 0)), "signal -1 is out of range"},
			{none.Put(ctx, 0, 0, two), "the window is nil"},
			{none.Accumulate(ctx, 0, 0, collectives.Sum, two), "the window is nil"},
			{errorOf(none.WaitSignal(ctx, 0, 0)), "the window is nil"},
			{none.Fence(ctx), "the window is nil"},
			{new(collectives.Window[int]).Close(ctx), "did not come from NewWindow"},
			{errorOf(collectives.NewWindow[int](ctx, nil, 1)), "the communicator is nil"},
		} {
			assert.ErrorIs(t, c.err, collectives.ErrInvalid, c.want)
			assert.ErrorContains(t, c.err, c.want)
		}
	}
	assert.ErrorIs(t, w.Put(ctx, 1, 2, two), endpoint.ErrOutOfRange)
	assert.Zero(t, w.Len(2))
	assert.Nil(t, none.Local())

	each(comms, func(c *collectives.Comm) { assert.NoError(t, floats[c.Rank()].Fence(ctx)) })
	assert.Equal(t, []float64{0, 0, 0}, floats[1].Local())
	assert.ErrorContains(t, collectives.AllReduce(ctx, comms[0], two, two, collectives.Replace), "replace is for windows")
}

func TestWindowPassesOverNoRank(t *testing.T) {
	comms, ctx := local(t, 1)
	w, data := newWindows[int](ctx, t, comms, 1)[0], []int{1, 2}
	assert.NoError(t, w.Put(ctx, collectives.NoRank, 5, data))
	assert.NoError(t, w.PutSignal(ctx, collectives.NoRank, 5, data, 0))
	assert.NoError(t, w.Get(ctx, collectives.NoRank, 5, data))
	assert.NoError(t, errorOf(w.IAccumulate(collectives.NoRank, 5, collectives.Sum, mem.Of(data)).Wait(ctx)))
	assert.NoError(t, w.Flush(ctx, collectives.NoRank))
	for _, rank := range []int{collectives.NoRank, 0} {
		assert.NoError(t, errorOf(w.IPut(rank, 0, mem.Buffer{}).Wait(ctx)))
		assert.NoError(t, errorOf(w.IGet(rank, 0, mem.Buffer{}).Wait(ctx)))
		assert.NoError(t, errorOf(w.IAccumulate(rank, 0, collectives.Sum, mem.Buffer{}).Wait(ctx)))
	}
	assert.Equal(t, []int{1, 2}, data)
	assert.Equal(t, []int{0}, w.Local())
}

func TestNewWindowFailsOnEveryRank(t *testing.T) {
	for want, n := range map[string]int{
		"cannot have -1 elements":                  -1,
		"cannot have 9223372036854775807 elements": math.MaxInt,
		"cannot allocate":                          1 << 50,
	} {
		comms, ctx := local(t, 3)
		each(comms, func(c *collectives.Comm) {
			w, err := collectives.NewWindow[int](ctx, c, []int{1, n, 1}[c.Rank()])
			assert.Nil(t, w)
			assert.ErrorContains(t, err, want)
			if c.Rank() != 1 {
				assert.ErrorContains(t, err, "rank 1: NewWindow")
			}
		})
	}
}

func TestNewWindowRefusesTypes(t *testing.T) {
	comms, ctx := local(t, 1)
	_, err := collectives.NewWindow[string](ctx, comms[0], 1)
	assert.ErrorIs(t, err, collectives.ErrInvalid)
	assert.ErrorContains(t, err, "string holds a pointer")
	_, err = collectives.NewWindow[struct{}](ctx, comms[0], 1)
	assert.ErrorContains(t, err, "take no space")
}

func TestRanksDisagreeOnAWindow(t *testing.T) {
	for want, other := range map[string]func(r rank) error{
		"NewWindow(float64)": func(r rank) error { return errorOf(collectives.NewWindow[float64](r.ctx, r.Comm, 1)) },
		"Split":              func(r rank) error { return errorOf(r.Split(r.ctx, 0, 0)) },
	} {
		comms, ctx := local(t, 3)
		each(comms, func(c *collectives.Comm) {
			var err error
			if c.Rank() == 1 {
				err = other(rank{Comm: c, ctx: ctx})
			} else {
				_, err = collectives.NewWindow[int64](ctx, c, 1)
			}
			assert.ErrorIs(t, err, collectives.ErrMismatch)
			assert.ErrorContains(t, err, "called NewWindow")
			assert.ErrorContains(t, err, "rank 1 called "+want)
		})
	}
}

func TestRanksDisagreeOnAFence(t *testing.T) {
	type window = *collectives.Window[int]
	for want, other := range map[string]func(r rank, second window) error{
		"Fence(window 2)": func(r rank, second window) error { return second.Fence(r.ctx) },
		"Barrier":         func(r rank, _ window) error { return r.Barrier(r.ctx) },
	} {
		comms, ctx := local(t, 2)
		first, second := newWindows[int](ctx, t, comms, 1), newWindows[int](ctx, t, comms, 1)
		each(comms, func(c *collectives.Comm) {
			// The calls that differ follow one that is like them, whose plan they must not take.
			err := first[c.Rank()].Fence(ctx)
			assert.NoError(t, err)
			if c.Rank() == 1 {
				err = other(rank{Comm: c, ctx: ctx}, second[1])
			} else {
				err = first[0].Fence(ctx)
			}
			assert.ErrorIs(t, err, collectives.ErrMismatch)
			assert.ErrorContains(t, err, "rank 0 called Fence(window 1)")
			assert.ErrorContains(t, err, "rank 1 called "+want)
		})
	}
}
