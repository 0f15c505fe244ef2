package mem

import (
	"math"
	"strconv"
)

// A Float16 is an IEEE 754 binary16 number: a sign, 5 bits of exponent and 10 of
// fraction. It is a form for storage; compute with its Float32 value. The ==
// operator compares bits.
type Float16 struct{ bits uint16 }

// A BFloat16 is the upper half of a float32: a sign, 8 bits of exponent and 7 of
// fraction. It is a form for storage; compute with its Float32 value. The ==
// operator compares bits.
type BFloat16 struct {
	upper uint16 // not named as in Float16, so that the two have different underlying types
}

const (
	singleSign = 1 << 31
	singleInf  = 0xff << 23

	halfSign     = 1 << 15
	halfInf      = 0x1f << 10
	halfQuiet    = 1 << 9
	halfFraction = 1<<10 - 1
	halfShift    = 23 - 10          // fraction bits that a Float16 lacks
	halfRebias   = (127 - 15) << 23 // the difference of the exponents' biases

	brainQuiet = 1 << 6
)

// NewFloat16 returns the Float16 nearest to f, with ties to even. Magnitudes
// from 65520 up become infinite, and a NaN stays one.
func NewFloat16(f float32) Float16 {
	bits := math.Float32bits(f)
	abs := bits &^ singleSign
	var half uint32
	switch exp := int(abs>>23) - 127; {
	case abs > singleInf:
		half = halfInf | halfQuiet | abs>>halfShift&halfFraction
	case exp > 15:
		half = halfInf
	case exp >= -14:
		// A carry out of the fraction raises the exponent, up to infinity.
		half = shiftToEven(abs-halfRebias, halfShift)
	case exp >= -25:
		// Subnormal: the leading one becomes part of the fraction.
		half = shiftToEven(1<<23|abs&(1<<23-1), uint(halfShift-14-exp))
	}
	return Float16{uint16(bits>>16&halfSign | half)}
}

// Float16FromBits returns the Float16 with the given encoding.
func Float16FromBits(bits uint16) Float16 { return Float16{bits} }

// Bits returns the encoding of h.
func (h Float16) Bits() uint16 { return h.bits }

// Float32 returns the value of h, which is exact.
func (h Float16) Float32() float32 {
	abs := uint32(h.bits &^ halfSign)
	switch {
	case abs >= halfInf:
		abs = abs<<halfShift | singleInf
	case abs > halfFraction:
		abs = abs<<halfShift + halfRebias
	default:
		abs = math.Float32bits(float32(abs) * 0x1p-24)
	}
	return math.Float32frombits(uint32(h.bits&halfSign)<<16 | abs)
}

// String formats h as package fmt formats its Float32 value.
func (h Float16) String() string { return formatFloat(h.Float32()) }

// NewBFloat16 returns the BFloat16 nearest to f, with ties to even. A NaN stays
// one.
func NewBFloat16(f float32) BFloat16 {
	bits := math.Float32bits(f)
	if bits&^singleSign > singleInf {
		return BFloat16{uint16(bits>>16) | brainQuiet}
	}
	return BFloat16{uint16(shiftToEven(bits, 16))}
}

// BFloat16FromBits returns the BFloat16 with the given encoding.
func BFloat16FromBits(bits uint16) BFloat16 { return BFloat16{bits} }

// Bits returns the encoding of h.
func (h BFloat16) Bits() uint16 { return h.upper }

// Float32 returns the value of h, which is exact.
func (h BFloat16) Float32() float32 { return math.Float32frombits(uint32(h.upper) << 16) }

// String formats h as package fmt formats its Float32 value.
func (h BFloat16) String() string { return formatFloat(h.Float32()) }

// shiftToEven returns x>>n, rounded to nearest with ties to even.
func shiftToEven(x uint32, n uint) uint32 {
	return (x + (1<<(n-1) - 1) + x>>n&1) >> n
}

func formatFloat(f float32) string { return strconv.FormatFloat(float64(f), 'g', -1, 32) }
