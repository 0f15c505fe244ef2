package mem_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl/mem"
)

// inBox reports whether an element of an array lies in a box.
func inBox(i int, sizes, counts, starts []int) bool {
	for dim := len(sizes) - 1; dim >= 0; dim-- {
		if at := i%sizes[dim] - starts[dim]; at < 0 || at >= counts[dim] {
			return false
		}
		i /= sizes[dim]
	}
	return true
}

func TestSubarrayViewsItsBoxAndNothingElse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var sizes, counts, starts []int
		n := 1
		for range random.IntN(6) {
			size := 1 + random.IntN(5)
			count := min(size, random.IntN(12))
			sizes, counts, starts = append(sizes, size), append(counts, count), append(starts, random.IntN(size-count+1))
			n *= size
		}
		array, want, wantFilled := make([]byte, n), []byte{}, make([]byte, n)
		for i := range array {
			array[i] = byte(1 + i%251)
			if inBox(i, sizes, counts, starts) {
				want, wantFilled[i] = append(want, array[i]), array[i]
			}
		}

		box := mem.Subarray(array, sizes, counts, starts)
		require.NoError(t, box.Err())
		got, cut := make([]byte, box.Len()), random.IntN(box.Len()+1)
		box.CopyOut(got[:cut], 0)
		box.CopyOut(got[cut:], cut)
		require.Equal(t, want, got, "%v of %v at %v", counts, sizes, starts)
		clear(array)
		box.CopyIn(got[cut:], cut)
		box.CopyIn(got[:cut], 0)
		require.Equal(t, wantFilled, array, "%v of %v at %v", counts, sizes, starts)
	}
}

func TestSubarrayOfWholePlanesIsContiguous(t *testing.T) {
	bytes, contiguous := mem.Subarray(make([]int32, 24), []int{4, 3, 2}, []int{2, 3, 2}, []int{1, 0, 0}).Bytes()
	assert.True(t, contiguous)
	assert.Len(t, bytes, 48)
}

func TestBadSubarrays(t *testing.T) {
	for problem, lists := range map[string][3][]int{
		"differ in length":       {{2, 3}, {1}, {0, 0}},
		"negative":               {{2, 3}, {1, 1}, {0, -1}},
		"end of dimension 1":     {{2, 3}, {1, 2}, {0, 2}},
		"end of dimension 0":     {{2}, {math.MaxInt}, {math.MaxInt}},
		"shorter than the array": {{math.MaxInt, math.MaxInt}, {1, 1}, {0, 0}},
	} {
		assert.ErrorContains(t, mem.Subarray(make([]int32, 6), lists[0], lists[1], lists[2]).Err(), problem)
	}
	assert.ErrorContains(t, mem.Subarray(make([]*int, 1), nil, nil, nil).Err(), "pointer")
}

// packByHand copies a box that starts at (1, 1, 1) out of a cube, as a program would.
func packByHand(packed, cube []float64, side int, counts []int) {
	n, nx, ny, nz := 0, counts[0], counts[1], counts[2]
	for x := 1; x <= nx; x++ {
		if nz == 1 {
			for y := 1; y <= ny; y++ {
				packed[n] = cube[(x*side+y)*side+1]
				n++
			}
			continue
		}
		for y := 1; y <= ny; y++ {
			n += copy(packed[n:], cube[(x*side+y)*side+1:][:nz])
		}
	}
}

// BenchmarkSubarray packs each face of a cube that has a halo.
func BenchmarkSubarray(b *testing.B) {
	for _, n := range []int{16, 64, 256} {
		side := n + 2
		cube, packed := make([]float64, side*side*side), make([]float64, n*n)
		for i := range cube {
			cube[i] = float64(i)
		}
		bytes, _ := mem.Of(packed).Bytes()
		for dim, name := range "xyz" {
			counts := []int{n, n, n}
			counts[dim] = 1
			b.Run(fmt.Sprintf("%d/%c/Subarray", n, name), func(b *testing.B) {
				face := mem.Subarray(cube, []int{side, side, side}, counts, []int{1, 1, 1})
				for b.Loop() {
					face.CopyOut(bytes, 0)
				}
			})
			b.Run(fmt.Sprintf("%d/%c/ByHand", n, name), func(b *testing.B) {
				for b.Loop() {
					packByHand(packed, cube, side, counts)
				}
			})
		}
	}
}
