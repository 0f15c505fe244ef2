package mem_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl/mem"
)

// A conversion is a bulk function, with the scalar one that it must agree with.
type conversion[D, S any] struct {
	bulk   func([]D, []S) int
	scalar func(S) D
	bits   func(D) uint32
}

func halfBits[H interface{ Bits() uint16 }](h H) uint32 { return uint32(h.Bits()) }

func TestBulkDecoding(t *testing.T) {
	t.Run("Float16", func(t *testing.T) {
		conversion[float32, mem.Float16]{mem.DecodeFloat16, mem.Float16.Float32, math.Float32bits}.
			test(t, everyHalf(mem.Float16FromBits))
	})
	t.Run("BFloat16", func(t *testing.T) {
		conversion[float32, mem.BFloat16]{mem.DecodeBFloat16, mem.BFloat16.Float32, math.Float32bits}.
			test(t, everyHalf(mem.BFloat16FromBits))
	})
}

func TestBulkEncoding(t *testing.T) {
	t.Run("Float16", func(t *testing.T) {
		conversion[mem.Float16, float32]{mem.EncodeFloat16, mem.NewFloat16, halfBits[mem.Float16]}.
			test(t, aroundEveryHalf(formats["Float16"]))
	})
	t.Run("BFloat16", func(t *testing.T) {
		conversion[mem.BFloat16, float32]{mem.EncodeBFloat16, mem.NewBFloat16, halfBits[mem.BFloat16]}.
			test(t, aroundEveryHalf(formats["BFloat16"]))
	})
}

// everyHalf returns each encoding twice, which takes more than one chunk.
func everyHalf[H any](fromBits func(uint16) H) (all []H) {
	for bits := range 2 << 16 {
		all = append(all, fromBits(uint16(bits)))
	}
	return all
}

// aroundEveryHalf returns each value of a format, each tie, their neighbors, and
// random float32s.
func aroundEveryHalf(f format) (all []float32) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, exact := range everyHalf(f.decode)[:1<<16] {
		all = append(all, math.Float32frombits(random.Uint32()))
		bits := math.Float32bits(exact)
		all = append(all, math.Float32frombits(bits-1), exact, math.Float32frombits(bits+1))
	}
	for half := range f.infinity() {
		tie := float32((f.value(half) + f.value(half+1)) / 2)
		all = append(all, math.Nextafter32(tie, 0), tie, -tie, math.Nextafter32(tie, math.MaxFloat32))
	}
	return all
}

func (c conversion[D, S]) test(t *testing.T, src []S) {
	dst := make([]D, len(src))
	require.Equal(t, len(src), c.bulk(dst, src))
	for i, s := range src {
		if want, got := c.bits(c.scalar(s)), c.bits(dst[i]); want != got {
			require.Failf(t, "bulk and scalar differ", "element %d, %v, gives %#x, not %#x", i, s, got, want)
		}
	}
	assert.Zero(t, testing.AllocsPerRun(2, func() { c.bulk(dst[:100], src) }))
	assert.Zero(t, c.bulk(nil, nil))

	// Every short length at every offset, with either slice the shorter one.
	const longest, margin = 100, 16
	guard, middle := dst[len(dst)/8], len(src)/3
	for n := range longest {
		for offset := range margin {
			in := src[middle+offset:]
			want := slices.Repeat([]D{guard}, longest+2*margin)
			shortDst, shortSrc := slices.Clone(want), slices.Clone(want)
			copy(want[offset:], dst[middle+offset:][:n])

			require.Equal(t, n, c.bulk(shortDst[offset:][:n], in))
			require.Equal(t, n, c.bulk(shortSrc[offset:], in[:n]))
			for _, got := range [][]D{shortDst, shortSrc} {
				same := slices.EqualFunc(want, got, func(x, y D) bool { return c.bits(x) == c.bits(y) })
				require.True(t, same, "%d elements at offset %d", n, offset)
			}
		}
	}
}
