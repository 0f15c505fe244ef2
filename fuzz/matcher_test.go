package fuzz_test

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/internal/test/matchmodel"
)

// FuzzMatcher checks both of the matcher's queues against a plain list.
func FuzzMatcher(f *testing.F) {
	for i := range uint8(8) {
		seed := make([]byte, 1<<10)
		_, _ = rand.NewChaCha8([32]byte{i}).Read(seed) // never fails
		f.Add(i%2 == 0, seed)
	}
	f.Fuzz(func(t *testing.T, posted bool, input []byte) {
		// A draw takes a 64-bit word, of which few bits count. So two bytes are
		// spread over each, and zeros follow, which bring the run to an end.
		var words []byte
		for ; len(input) >= 2; input = input[2:] {
			words = binary.LittleEndian.AppendUint64(words, uint64(binary.LittleEndian.Uint16(input))*0x9e3779b97f4a7c15)
		}
		check := matchmodel.Unexpected
		if posted {
			check = matchmodel.Posted
		}
		rapid.MakeFuzz(check)(t, append(words, make([]byte, 4<<10)...))
	})
}
