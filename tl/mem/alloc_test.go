package mem_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl/mem"
)

func TestAllocAndFree(t *testing.T) {
	s, err := mem.Alloc[particle](1000)
	require.NoError(t, err)
	assert.Equal(t, make([]particle, 1000), s)
	assert.Equal(t, 1000, cap(s))

	assert.ErrorContains(t, mem.Free(s[1:]), "starts 16 bytes into its allocation")
	assert.ErrorContains(t, mem.Free(s[1000:]), "no capacity")
	s[999].ID = 1 // still there
	require.NoError(t, mem.Free(s[:0]))
	assert.ErrorContains(t, mem.Free(s), "freed before")
}

func TestAllocOfNothing(t *testing.T) {
	s, err := mem.Alloc[float64](0)
	require.NoError(t, err)
	assert.Empty(t, s)
	assert.NoError(t, mem.Free(s))

	empties, err := mem.Alloc[struct{}](5)
	require.NoError(t, err)
	assert.Len(t, empties, 5)
	assert.NoError(t, mem.Free(empties))
}

func TestAllocRefusals(t *testing.T) {
	_, err := mem.Alloc[string](1)
	assert.ErrorContains(t, err, "string holds a pointer")
	for n, want := range map[int]string{-1: "negative", math.MaxInt: "overflows", math.MaxInt / 8: "is more than"} {
		_, err := mem.Alloc[float64](n)
		assert.ErrorContains(t, err, want)
	}
}

func TestFreeOfOtherMemory(t *testing.T) {
	assert.ErrorContains(t, mem.Free(make([]int, 4)), "did not come from Alloc")
	assert.ErrorContains(t, mem.Free([]string{"x"}), "holds a pointer")
}
