package devbuf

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

func span(n int) device.Span { return device.NewSpan(&inert{}, 0x7000, n, 5) }

func TestOf(t *testing.T) {
	for _, n := range []int{0, 1, 1000} {
		r := span(4 * n)
		b := Of[float32](r)
		require.NoError(t, b.Err())
		assert.Equal(t, 4*n, b.Len())
		assert.Equal(t, n, b.Count())
		assert.Equal(t, 4, b.ElemSize())
		assert.Equal(t, reflect.TypeFor[float32](), b.Elem())

		assert.True(t, b.OnDevice(), "even an empty span stays on its device")
		assert.Equal(t, r, Span(b))
		_, ok := b.Bytes()
		assert.False(t, ok, "the host cannot address it")
	}
}

func TestOfTheZeroSpan(t *testing.T) {
	b := Of[int64](device.Span{})
	require.NoError(t, b.Err())
	assert.Zero(t, b.Len())
	assert.Equal(t, reflect.TypeFor[int64](), b.Elem())
	assert.False(t, b.OnDevice())
	assert.Zero(t, Span(b))
}

func TestOfRefuses(t *testing.T) {
	for cause, b := range map[string]mem.Buffer{
		"pointer":                           Of[*int](span(8)),
		"whole number of elements of int32": Of[int32](span(6)),
		"elements of struct {}":             Of[struct{}](span(1)),
		"freed":                             Of[byte](device.NewSpan(nil, 0, 8, 0)),
	} {
		assert.ErrorContains(t, b.Err(), cause)
		assert.Zero(t, b.Len(), cause)
		assert.False(t, b.OnDevice(), cause)
		assert.Zero(t, Span(b), cause)
	}
}

func TestHostBuffersHaveNoSpan(t *testing.T) {
	s := make([]int32, 8)
	for i, b := range []mem.Buffer{{}, mem.Of(s), mem.Strided(s, 2, 1, 4), mem.Concat(mem.Of(s[:1]), mem.Of(s[4:]))} {
		assert.False(t, b.OnDevice(), "buffer %d", i)
		assert.Zero(t, Span(b), "buffer %d", i)
	}
}

func TestConcatRefusesASpan(t *testing.T) {
	onDevice, onHost := Of[byte](span(8)), mem.Of(make([]byte, 8))
	assert.ErrorContains(t, mem.Concat(onHost, onDevice).Err(), "device")
	assert.ErrorContains(t, mem.Concat(onDevice, onDevice).Err(), "device")
}
