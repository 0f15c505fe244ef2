package collectives

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEndingACallMovesAtMostOneOther(t *testing.T) {
	var e executor
	for i := range 100 {
		e.active = append(e.active, &call{number: uint64(i), position: i})
	}
	calls := slices.Clone(e.active)
	for i, k := range calls {
		before := slices.Clone(e.active)
		e.remove(k)
		moved := 0
		for position, other := range e.active {
			if other != before[position] {
				moved++
			}
		}
		require.LessOrEqual(t, moved, 1)
		assert.True(t, slices.Equal(calls[i+1:], e.oldestFirst()))
	}
}
