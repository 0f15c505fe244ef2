package collectives_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// fillHalo exchanges the faces of a three-dimensional array whose cells say where they came from, and checks every cell.
func fillHalo(r rank, g collectives.Grid, sizes []int, width int, exchange func([]collectives.Face) error) {
	array := make([]int32, sizes[0]*sizes[1]*sizes[2])
	for i := range array {
		array[i] = int32(g.Rank()*len(array) + i)
	}
	want := slices.Clone(array)
	for i := range want {
		at, owner, outside := [3]int{i / sizes[2] / sizes[1], i / sizes[2] % sizes[1], i % sizes[2]}, g.Coords(), 0
		for dim, size := range sizes {
			if at[dim] < width {
				at[dim], owner[dim], outside = at[dim]+size-2*width, owner[dim]-1, outside+1
			} else if at[dim] >= size-width {
				at[dim], owner[dim], outside = at[dim]-size+2*width, owner[dim]+1, outside+1
			}
		}
		if from, _ := g.RankAt(owner...); outside == 1 && from != collectives.NoRank {
			want[i] = int32(from*len(array) + (at[0]*sizes[1]+at[1])*sizes[2] + at[2])
		}
	}
	faces, err := collectives.HaloFaces(array, sizes, width)
	require.NoError(r, err)
	require.NoError(r, exchange(faces))
	require.True(r, slices.Equal(want, array), "an array of %v in a grid of %v, periodic %v", sizes, g.Dims(), g.Periodic())
}

func TestExchangeFillsHalos(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 4, func(r rank) {
			for _, dims := range [][]int{{2, 1, 2}, {1, 4, 1}} {
				for _, periodic := range [][]bool{{true, true, true}, {true, false, false}} {
					g := newGrid(r, dims, periodic...)
					wildcard := g.IRecv(mem.Buffer{}, collectives.AnySource, collectives.AnyTag)
					fillHalo(r, g, []int{4, 5, 3}, 1, func(faces []collectives.Face) error { return g.Exchange(r.ctx, faces) })
					fillHalo(r, g, []int{7, 70, 80}, 2, func(faces []collectives.Face) error {
						request := g.IExchange(faces)
						clear(faces)
						return collectives.WaitAll(r.ctx, request)
					})
					assert.False(r, wildcard.Test())
					require.NoError(r, g.Barrier(r.ctx))
					require.NoError(r, g.Close(r.ctx))
				}
			}
		})
	})
}

// facesOf returns faces that each send and receive n elements.
func facesOf[T any](count, n int) []collectives.Face {
	faces := make([]collectives.Face, count)
	for i := range faces {
		faces[i] = collectives.Face{Send: mem.Of(make([]T, n)), Recv: mem.Of(make([]T, n))}
	}
	return faces
}

func TestRanksMustAgreeOnAnExchange(t *testing.T) {
	for text, odd := range map[string]func(r rank, g collectives.Grid) error{
		"expecting":         func(r rank, g collectives.Grid) error { return g.Exchange(r.ctx, facesOf[int32](4, 3)) },
		"Exchange(float32)": func(r rank, g collectives.Grid) error { return g.Exchange(r.ctx, facesOf[float32](4, 2)) },
		"Barrier":           func(r rank, g collectives.Grid) error { return g.Barrier(r.ctx) },
	} {
		for oddRank := range 4 {
			localRanks(t, 4, func(r rank) {
				g := newGrid(r, []int{2, 2})
				var err error
				if r.Rank() == oddRank {
					err = odd(r, g)
				} else {
					err = g.Exchange(r.ctx, facesOf[int32](4, 2))
				}
				if err == nil {
					err = g.Barrier(r.ctx)
				}
				assert.ErrorIs(t, err, collectives.ErrMismatch)
				assert.ErrorContains(t, err, text)
			})
		}
	}
}

func TestBadFaces(t *testing.T) {
	ints := mem.Of(make([]int32, 2))
	for text, faces := range map[string][]collectives.Face{
		"there are 1 faces":                   {{}},
		"face 1: mem:":                        {{}, {Send: mem.Of([]*int{})}},
		"face 1 has elements of type float32": {{Send: ints}, facesOf[float32](1, 2)[0]},
		"face 0 overlaps a buffer of face 1":  {{Recv: ints}, {Send: ints}},
		"face 1 overlaps a buffer of face 0":  {{Recv: ints}, {Recv: ints}},
	} {
		localRanks(t, 1, func(r rank) {
			err := newGrid(r, []int{1}, true).Exchange(r.ctx, faces)
			assert.ErrorIs(t, err, collectives.ErrInvalid)
			assert.ErrorContains(t, err, text)
		})
	}
	localRanks(t, 1, func(r rank) {
		g := newGrid(r, []int{1})
		g.Abort(nil)
		g.Comm = r.Comm
		assert.ErrorContains(t, g.Exchange(r.ctx, make([]collectives.Face, 2)), "not the one that it was made with")
	})
	_, err := collectives.HaloFaces(make([]int, 25), []int{5, 5}, 2)
	require.ErrorContains(t, err, "halo of width 2")
	_, err = collectives.HaloFaces(make([]int, 24), []int{5, 5}, 1)
	require.ErrorContains(t, err, "shorter than the array")
}
