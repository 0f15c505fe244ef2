package mem_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl/mem"
)

// A format is a 16-bit floating-point type, seen through its bits.
type format struct {
	fractionBits, bias int
	encode             func(float32) uint16
	decode             func(uint16) float32
}

var formats = map[string]format{
	"Float16": {
		10, 15,
		func(f float32) uint16 { return mem.NewFloat16(f).Bits() },
		func(bits uint16) float32 { return mem.Float16FromBits(bits).Float32() },
	},
	"BFloat16": {
		7, 127,
		func(f float32) uint16 { return mem.NewBFloat16(f).Bits() },
		func(bits uint16) float32 { return mem.BFloat16FromBits(bits).Float32() },
	},
}

const sign = 1 << 15

func (f format) infinity() uint16 { return uint16(2*f.bias+1) << f.fractionBits }

// value follows the definition, and reads infinity as the next power of two.
func (f format) value(bits uint16) float64 {
	exp, fraction := int(bits>>f.fractionBits), int(bits)%(1<<f.fractionBits)
	if exp > 0 {
		fraction += 1 << f.fractionBits
	}
	return math.Ldexp(float64(fraction), max(exp, 1)-f.bias-f.fractionBits)
}

func TestEveryFiniteHalfAndEveryTie(t *testing.T) {
	for name, f := range formats {
		for bits := range f.infinity() {
			exact := float32(f.value(bits))
			if f.decode(bits) != exact || math.Float32bits(f.decode(bits|sign)) != math.Float32bits(-exact) {
				require.Failf(t, "wrong value", "%s %#04x is %g, not %g", name, bits, f.decode(bits), exact)
			}
			tie := float32((f.value(bits) + f.value(bits+1)) / 2)
			for _, c := range []struct {
				in   float32
				want uint16
			}{
				{exact, bits},
				{math.Nextafter32(tie, 0), bits},
				{tie, bits + bits&1},
				{math.Nextafter32(tie, math.MaxFloat32), bits + 1},
			} {
				if f.encode(c.in) != c.want || f.encode(-c.in) != c.want|sign {
					require.Failf(t, "wrong rounding", "%s of %g is %#04x, not %#04x", name, c.in, f.encode(c.in), c.want)
				}
			}
		}
	}
}

func TestHalfExtremes(t *testing.T) {
	for name, f := range formats {
		inf := float32(math.Inf(1))
		assert.Equal(t, inf, f.decode(f.infinity()), name)
		assert.Equal(t, -inf, f.decode(f.infinity()|sign), name)
		assert.Equal(t, f.infinity()|sign, f.encode(-inf), name)
		assert.Equal(t, f.infinity(), f.encode(math.MaxFloat32), name)
		assert.Zero(t, f.encode(math.SmallestNonzeroFloat32), name)

		for bits := f.infinity() + 1; bits < sign; bits++ {
			require.True(t, math.IsNaN(float64(f.decode(bits))), "%s %#04x", name, bits)
		}
		for _, nan := range []uint32{0x7f800001, 0x7fc00000, 0x7fffffff, 0xff800001, 0xffffffff} {
			assert.Greater(t, f.encode(math.Float32frombits(nan))&^sign, f.infinity(), "%s of %#x", name, nan)
		}
	}
}

func TestHalfString(t *testing.T) {
	assert.Equal(t, "-1.5", mem.NewFloat16(-1.5).String())
	assert.Equal(t, "+Inf", mem.NewFloat16(65520).String())
	assert.Equal(t, "3.140625", mem.NewBFloat16(math.Pi).String())
}
