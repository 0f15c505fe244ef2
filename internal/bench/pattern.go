package bench

import "fmt"

// period is prime, so that a misplaced piece of a pattern does not match.
const period = 251

// pattern returns element i of a rank's data. It is never zero, and small enough
// for float32 sums to be exact in any order.
func pattern(rank, i int) byte { return byte(1 + (i+rank)%period) }

func fill[T byte | float32](buf []T, rank int) {
	for i := range buf {
		buf[i] = T(pattern(rank, i))
	}
}

// verify checks that buf holds a rank's data.
func verify(buf []byte, rank int) error {
	for i, got := range buf {
		if want := pattern(rank, i); got != want {
			return fmt.Errorf("byte %d is %#02x, but rank %d sent %#02x", i, got, rank, want)
		}
	}
	return nil
}

// verifyPlaces checks a cleared buffer that has received parts of a rank's data. For
// each element, source returns the index that it was sent from, or false if it must be zero.
func verifyPlaces[T byte | float32](buf []T, rank int, source func(i int) (int, bool)) error {
	for i, got := range buf {
		var want T
		if from, sent := source(i); sent {
			want = T(pattern(rank, from))
		}
		if got != want {
			return fmt.Errorf("element %d is %v, not %v", i, got, want)
		}
	}
	return nil
}

// wrongBytes counts where buf differs from a rank's data from an offset on.
func wrongBytes(buf []byte, rank, offset int) (wrong int) {
	for i, got := range buf {
		if got != pattern(rank, offset+i) {
			wrong++
		}
	}
	return wrong
}

// wrongSums counts where buf differs from the sum of all ranks' data from an
// offset on.
func wrongSums(buf []float32, ranks, offset int) (wrong int) {
	var sums [period]float32
	for i := range sums {
		for rank := range ranks {
			sums[i] += float32(pattern(rank, i))
		}
	}
	for i, got := range buf {
		if got != sums[(offset+i)%period] {
			wrong++
		}
	}
	return wrong
}
