package collectives_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
)

// newGrid returns a grid that is aborted when the test ends, unless it has been closed.
func newGrid(r rank, dims []int, periodic ...bool) collectives.Grid {
	r.Helper()
	g, err := r.Grid(r.ctx, dims, periodic)
	require.NoError(r, err)
	r.Cleanup(func() { g.Abort(nil) })
	return g
}

// localRanks plays body on each rank of a job in this process.
func localRanks(t *testing.T, size int, body func(r rank)) {
	t.Helper()
	comms, ctx := local(t, size)
	each(comms, func(c *collectives.Comm) { body(rank{TB: t, Comm: c, ctx: ctx}) })
}

func TestGridDims(t *testing.T) {
	for _, c := range []struct {
		ranks       int
		given, want []int
	}{
		{1, nil, nil},
		{7, []int{0, 0}, []int{7, 1}},
		{72, []int{0, 0}, []int{9, 8}},
		{12, []int{0, 2, 0}, []int{3, 2, 2}},
		{6, []int{2, 3}, []int{2, 3}},
		{1 << 20, []int{0, 0, 0}, []int{128, 128, 64}},
		{1021 << 10, make([]int, 16), []int{1021, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1}},
	} {
		got, err := collectives.GridDims(c.ranks, c.given...)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	for text, dims := range map[string][]int{
		"[5 0] has 12 ranks": {5, 0},
		"[2 3] has 12 ranks": {2, 3},
		"negative":           {0, -1},
		"more than 12 ranks": {2, math.MaxInt},
		"at most 16":         make([]int, 17),
	} {
		_, err := collectives.GridDims(12, dims...)
		require.ErrorIs(t, err, collectives.ErrInvalid)
		assert.ErrorContains(t, err, text)
	}
	_, err := collectives.GridDims(0, 0)
	assert.ErrorContains(t, err, "and not 0")
}

func TestGridCoordinatesAndShifts(t *testing.T) {
	const none = collectives.NoRank
	localRanks(t, 7, func(r rank) {
		g := newGrid(r, []int{2, 3}, false, true)
		assert.Equal(t, []int{2, 3}, g.Dims())
		assert.Equal(t, []bool{false, true}, g.Periodic())
		for coords, want := range map[[2]int]int{{1, 2}: 5, {1, -4}: 5, {0, 3}: 0, {2, 0}: none, {-1, 0}: none} {
			got, err := g.RankAt(coords[:]...)
			require.NoError(t, err)
			assert.Equal(t, want, got, coords)
		}
		_, err := g.RankAt(1)
		require.ErrorContains(t, err, "1 coordinates")
		_, err = g.CoordsOf(6)
		require.ErrorContains(t, err, "ranks 0 to 5")
		_, _, err = g.Shift(2, 1)
		require.ErrorIs(t, err, collectives.ErrInvalid)

		if r.Rank() == 6 {
			assert.Nil(t, g.Comm)
			assert.Nil(t, g.Coords())
			_, err = g.Sub(r.ctx, false, true)
			require.ErrorContains(t, err, "is nil")
			require.ErrorContains(t, g.Exchange(r.ctx, nil), "is nil")
			return
		}
		assert.Equal(t, []int{r.Rank() / 3, r.Rank() % 3}, g.Coords())
		if r.Rank() != 3 {
			return
		}
		for shift, want := range map[[2]int][2]int{
			{0, 1}: {0, none}, {0, -1}: {none, 0}, {0, math.MaxInt}: {none, none}, {0, math.MinInt}: {none, none},
			{1, 0}: {3, 3}, {1, 1}: {5, 4}, {1, math.MaxInt}: {5, 4},
		} {
			from, to, err := g.Shift(shift[0], shift[1])
			require.NoError(t, err)
			assert.Equal(t, want, [2]int{from, to}, shift)
		}
	})
}

func TestSubGrids(t *testing.T) {
	localRanks(t, 6, func(r rank) {
		g := newGrid(r, []int{0, 1, 0}, true, false, false)
		columns, err := g.Sub(r.ctx, true, true, false)
		require.NoError(t, err)
		assert.Equal(t, []int{3, 1}, columns.Dims())
		assert.Equal(t, []bool{true, false}, columns.Periodic())
		for i := range 3 {
			assert.Equal(t, 2*i+r.Rank()%2, columns.Translate(i, r.Comm))
		}
		alone, err := columns.Sub(r.ctx, false, false)
		require.NoError(t, err)
		assert.Equal(t, 1, alone.Size())
		assert.NoError(t, alone.Exchange(r.ctx, nil))
		assert.NoError(t, alone.Close(r.ctx))
		assert.NoError(t, columns.Close(r.ctx))
	})
}

func TestRanksMustAgreeOnAGrid(t *testing.T) {
	for text, call := range map[string]func(r rank) error{
		"Grid(sizes [3], periodic [true])": func(r rank) error {
			_, err := r.Grid(r.ctx, []int{0}, []bool{r.Rank() == 1})
			return err
		},
		"called Grid": func(r rank) (err error) {
			if r.Rank() == 1 {
				_, err = r.Dup(r.ctx)
			} else {
				_, err = r.Grid(r.ctx, []int{3}, nil)
			}
			return err
		},
		"Sub([true false])": func(r rank) error {
			_, err := newGrid(r, []int{3, 1}).Sub(r.ctx, true, r.Rank() == 1)
			return err
		},
	} {
		localRanks(t, 3, func(r rank) {
			err := call(r)
			assert.ErrorIs(t, err, collectives.ErrMismatch)
			assert.ErrorContains(t, err, text)
		})
	}
}

func TestABadGridFailsOnEveryRank(t *testing.T) {
	localRanks(t, 3, func(r rank) {
		var periodic []bool
		if r.Rank() == 1 {
			periodic = make([]bool, 2)
		}
		_, err := r.Grid(r.ctx, []int{3}, periodic)
		assert.ErrorContains(t, err, "Grid: periodic has 2 entries")
	})
}
