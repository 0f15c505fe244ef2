package mem_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/tl/mem"
)

// inert is a device that buffers may name, but never call.
type inert struct{ device.Device }

func region(n int) mem.Region { return mem.Region(device.NewSpan(&inert{}, 0x7000, n, 5)) }

func TestOfRegion(t *testing.T) {
	for _, n := range []int{0, 1, 1000} {
		r := region(4 * n)
		b := mem.OfRegion[float32](r)
		require.NoError(t, b.Err())
		assert.Equal(t, 4*n, b.Len())
		assert.Equal(t, n, b.Count())
		assert.Equal(t, 4, b.ElemSize())
		assert.Equal(t, reflect.TypeFor[float32](), b.Elem())

		got, ok := b.Region()
		assert.True(t, ok, "even an empty region stays on its device")
		assert.Equal(t, r, got)
		_, ok = b.Bytes()
		assert.False(t, ok, "the host cannot address it")
	}
}

func TestOfTheZeroRegion(t *testing.T) {
	b := mem.OfRegion[int64](mem.Region{})
	require.NoError(t, b.Err())
	assert.Zero(t, b.Len())
	assert.Equal(t, reflect.TypeFor[int64](), b.Elem())
	_, ok := b.Region()
	assert.False(t, ok)
}

func TestOfRegionRefuses(t *testing.T) {
	for cause, b := range map[string]mem.Buffer{
		"pointer":                           mem.OfRegion[*int](region(8)),
		"whole number of elements of int32": mem.OfRegion[int32](region(6)),
		"elements of struct {}":             mem.OfRegion[struct{}](region(1)),
		"freed":                             mem.OfRegion[byte](mem.Region(device.NewSpan(nil, 0, 8, 0))),
	} {
		assert.ErrorContains(t, b.Err(), cause)
		assert.Zero(t, b.Len(), cause)
		_, ok := b.Region()
		assert.False(t, ok, cause)
	}
}

func TestHostBuffersHaveNoRegion(t *testing.T) {
	s := make([]int32, 8)
	for i, b := range []mem.Buffer{{}, mem.Of(s), mem.Strided(s, 2, 1, 4), mem.Concat(mem.Of(s[:1]), mem.Of(s[4:]))} {
		_, ok := b.Region()
		assert.False(t, ok, "buffer %d", i)
	}
}

func TestConcatRefusesARegion(t *testing.T) {
	onDevice, onHost := mem.OfRegion[byte](region(8)), mem.Of(make([]byte, 8))
	assert.ErrorContains(t, mem.Concat(onHost, onDevice).Err(), "device")
	assert.ErrorContains(t, mem.Concat(onDevice, onDevice).Err(), "device")
}
