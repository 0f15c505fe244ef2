package lanetest

import (
	"math"
	"math/rand/v2"
	"sync"

	"github.com/tagwire/tagwire/tl"
)

// A frame's header and body are computed from its number on the link and its size. So a
// receiver can detect a lost, repeated, cut or altered frame without a list of what was sent.

func header(seq, size int) tl.Header {
	// Some empty frames have the words most likely to be taken for markers.
	if size == 0 && seq%4 == 1 {
		return tl.Header{}
	}
	if size == 0 && seq%4 == 2 {
		return tl.Header{W0: math.MaxUint64, W1: math.MaxUint64, W2: math.MaxUint64}
	}
	var words rand.PCG
	words.Seed(uint64(seq), uint64(size))
	return tl.Header{W0: words.Uint64(), W1: words.Uint64(), W2: words.Uint64()}
}

// body returns memory that is shared, and must not be written.
func body(seq, size int) []byte {
	return noise()[seq%bodyStarts:][:size]
}

const bodyStarts = 4093

var noise = sync.OnceValue(func() []byte {
	b := make([]byte, bodyStarts+2*tl.MaxBody)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
})

// edgeSizes returns the sizes up to maxBody at which lanes tend to switch
// methods: all the small ones, and those around each power of two.
func edgeSizes(maxBody int) []int {
	var sizes []int
	for size := range 256 {
		sizes = append(sizes, size)
	}
	for power := 256; power < maxBody; power *= 2 {
		sizes = append(sizes, power-1, power, power+1)
	}
	return append(sizes, maxBody-1, maxBody, 0, 0, 0, 0)
}

// mixedSizes returns n sizes up to maxBody, spread evenly over the magnitudes.
func mixedSizes(n, maxBody int) []int {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	sizes := make([]int, n)
	for i := range sizes {
		sizes[i] = random.IntN(maxBody>>random.IntN(16) + 1)
	}
	return sizes
}
