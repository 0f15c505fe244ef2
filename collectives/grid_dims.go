package collectives

import (
	"slices"

	"github.com/tagwire/tagwire/internal/fault"
)

// maxDims is the most dimensions of a grid.
const maxDims = 16

// GridDims returns the sizes of a grid with so many ranks. It keeps those of dims that are not
// zero. It chooses the others in falling order, each as small as it can be, so that they are
// close to one another. For example, GridDims(12, 0, 0) is [4 3], and GridDims(12, 0, 2, 0) is [3 2 2].
func GridDims(ranks int, dims ...int) ([]int, error) {
	if ranks < 1 || ranks > maxSize {
		return nil, fault.Newf(ErrInvalid, "a grid has 1 to %d ranks, and not %d", maxSize, ranks)
	}
	fixed, free, err := checkDims(ranks, dims)
	if err != nil {
		return nil, err
	}
	chosen := make([]int, free)
	if ranks%fixed != 0 || !factor(chosen, ranks/fixed, ranks) {
		return nil, fault.Newf(ErrInvalid, "no grid with the sizes %v has %d ranks", dims, ranks)
	}
	dims = slices.Clone(dims)
	for i := range dims {
		if dims[i] == 0 {
			dims[i], chosen = chosen[0], chosen[1:]
		}
	}
	return dims, nil
}

// checkDims returns the product of the sizes that are given, and how many are left to choose.
func checkDims(ranks int, dims []int) (fixed, free int, err error) {
	if len(dims) > maxDims {
		return 0, 0, fault.Newf(ErrInvalid, "a grid has at most %d dimensions, and not %d", maxDims, len(dims))
	}
	fixed = 1
	for _, size := range dims {
		switch {
		case size < 0:
			return 0, 0, fault.Newf(ErrInvalid, "one of the sizes %v is negative", dims)
		case size > ranks/fixed:
			return 0, 0, fault.Newf(ErrInvalid, "a grid with the sizes %v needs more than %d ranks", dims, ranks)
		case size == 0:
			free++
		default:
			fixed *= size
		}
	}
	return fixed, free, nil
}

// factor fills factors with numbers up to limit whose product is n, and reports whether it could.
// Each is as small as it can be, given that none after it is larger.
func factor(factors []int, n, limit int) bool {
	if len(factors) == 0 {
		return n == 1
	}
	for f := 1; f <= min(n, limit); f++ {
		if n%f == 0 && factor(factors[1:], n/f, f) {
			factors[0] = f
			return true
		}
	}
	return false
}
