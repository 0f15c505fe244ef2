package arena

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestSpaceTakesTheFirstFreeRange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const steps, longest = 200, 8
		var (
			s     space
			taken [][2]int
			used  = make([]byte, steps*longest)
		)
		for range steps {
			if len(taken) > 0 && rapid.Bool().Draw(t, "put") {
				i := rapid.IntRange(0, len(taken)-1).Draw(t, "which")
				start, length := taken[i][0], taken[i][1]
				taken = slices.Delete(taken, i, i+1)
				s.put(uint64(start), uint64(length))
				clear(used[start:][:length])
				continue
			}
			length := rapid.IntRange(1, longest).Draw(t, "length")
			start := bytes.Index(used, make([]byte, length))
			require.EqualValues(t, start, s.take(uint64(length)))
			taken = append(taken, [2]int{start, length})
			copy(used[start:], bytes.Repeat([]byte{1}, length))
		}
	})
}
