package memcopy

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var copies = map[string]func(dst, src []byte){
	"ToMemory":             ToMemory,
	"Fetch":                Fetch,
	"Part":                 func(dst, src []byte) { Part(dst, src, len(dst)) },
	"Part of a long whole": func(dst, src []byte) { Part(dst, src, uncached) },
}

func TestEveryAlignmentAndLengthCopiesTheSourceAndNoMore(t *testing.T) {
	source := make([]byte, 2*minPart)
	_, err := rand.NewChaCha8([32]byte{}).Read(source)
	require.NoError(t, err)
	got, want := make([]byte, len(source)), make([]byte, len(source))
	for name, copyBy := range copies {
		for _, least := range []int{0, minPart - 1} {
			for at := range 65 {
				for n := least; n < least+330; n += 1 + at%3 {
					clear(got)
					clear(want)
					src := source[[]int{n % 7, at}[n%2]:][:n] // some are aligned as dst is
					copyBy(got[at:], src)
					copy(want[at:], src)
					if !bytes.Equal(want, got) {
						t.Fatalf("%s of %d bytes to offset %d is wrong", name, n, at)
					}
				}
			}
		}
	}
}

func TestShortDestinationPanicsUntouched(t *testing.T) {
	for name, copyBy := range copies {
		for _, n := range []int{1, minPart} {
			dst := make([]byte, 2*n)
			assert.Panics(t, func() { copyBy(dst[:n-1], bytes.Repeat([]byte{1}, n)) }, name)
			assert.NotContains(t, dst, byte(1), name)
		}
	}
}
