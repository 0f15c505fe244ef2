package mem

import (
	"fmt"
	"slices"
)

// Subarray returns a view of a box within s, which holds an array in row-major order: the last
// index varies fastest. In dimension i the array has sizes[i] elements, and the box has counts[i]
// of them, from index starts[i] on. The plane z = 1 of an array of nx by ny by nz is
//
//	Subarray(s, []int{nx, ny, nz}, []int{nx, ny, 1}, []int{0, 0, 1})
//
// It allocates unless [Strided] could describe the box, so keep the result if it will be used often.
func Subarray[T any](s []T, sizes, counts, starts []int) Buffer {
	whole := Of(s)
	if whole.Err() != nil {
		return whole
	}
	if problem := checkBox(len(s), sizes, counts, starts); problem != "" {
		// The copies keep the caller's lists from escaping.
		return whole.desc.invalid(fmt.Errorf("mem: Subarray with sizes %v, counts %v and starts %v over %d elements: %s",
			slices.Clone(sizes), slices.Clone(counts), slices.Clone(starts), len(s), problem))
	}
	if slices.Contains(counts, 0) {
		return Of(s[:0])
	}

	var room [4]loop
	loops := append(room[:0], loop{count: 1, stride: 1})
	first, stride := 0, 1
	for dim, size := range slices.Backward(sizes) {
		loops = addLoop(loops, loop{counts[dim], stride})
		first += starts[dim] * stride
		stride *= size
	}
	return viewNest(s[first:], loops)
}

// viewNest returns a view of the places that a nest visits. Its innermost loop has a stride of 1.
func viewNest[T any](s []T, nest []loop) Buffer {
	inner, outermost := nest[:len(nest)-1], nest[len(nest)-1]
	switch len(nest) {
	case 1:
		return Of(s[:outermost.count])
	case 2:
		return Strided(s, outermost.count, inner[0].count, outermost.stride)
	case 3:
		if plane := viewNest(s, inner); plane.shape != joined { // it is strided, unless its stride is too long
			return stack(plane, outermost.count, outermost.stride)
		}
	}
	parts := make([]Buffer, outermost.count)
	for i := range parts {
		parts[i] = viewNest(s[i*outermost.stride:], inner)
	}
	return Concat(parts...)
}

// checkBox says what is wrong, if anything, with taking a box from an array of n elements.
// Nothing in it can overflow.
func checkBox(n int, sizes, counts, starts []int) (problem string) {
	if len(counts) != len(sizes) || len(starts) != len(sizes) {
		return "the three lists differ in length"
	}
	for dim, size := range sizes {
		switch {
		case size < 0 || counts[dim] < 0 || starts[dim] < 0:
			return "none of them may be negative"
		case counts[dim] > size-starts[dim]:
			return fmt.Sprint("the box runs past the end of dimension ", dim)
		}
	}
	if slices.Contains(sizes, 0) {
		return ""
	}
	for _, size := range sizes {
		n /= size
	}
	if n == 0 {
		return "the slice is shorter than the array"
	}
	return ""
}

// A loop visits count places that lie stride elements apart. A box is a nest of loops, innermost first.
type loop struct{ count, stride int }

// addLoop puts a loop around a nest. If it only carries on where the outermost ends, the two become one.
func addLoop(nest []loop, l loop) []loop {
	if last := &nest[len(nest)-1]; l.count == 1 || l.stride == last.count*last.stride {
		last.count *= l.count
		return nest
	}
	return append(nest, l)
}
