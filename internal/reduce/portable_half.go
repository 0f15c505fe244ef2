package reduce

import (
	"math"

	"github.com/tagwire/tagwire/tl/mem"
)

// A halfFormat is a 16-bit floating-point type, seen through its bits.
type halfFormat struct {
	widen  func(uint16) float32
	narrow func(float32) uint16
}

var (
	float16Format = halfFormat{
		widen:  func(h uint16) float32 { return mem.Float16FromBits(h).Float32() },
		narrow: func(f float32) uint16 { return mem.NewFloat16(f).Bits() },
	}
	bfloat16Format = halfFormat{
		widen:  func(h uint16) float32 { return mem.BFloat16FromBits(h).Float32() },
		narrow: func(f float32) uint16 { return mem.NewBFloat16(f).Bits() },
	}
)

func (f halfFormat) arithmetic() arithmetic {
	return arithmetic{
		kernels: [opLimit]Kernel{
			Sum:  f.kernel(func(x, y float32) float32 { return x + y }),
			Prod: f.kernel(func(x, y float32) float32 { return x * y }),
			Min:  f.kernel(func(x, y float32) float32 { return min(x, y) }),
			Max:  f.kernel(func(x, y float32) float32 { return max(x, y) }),
		},
		divide: f.divide,
	}
}

func (f halfFormat) kernel(combine func(x, y float32) float32) Kernel {
	return func(dst, a, b []byte) {
		z, x, y := operands[uint16](dst, a, b)
		for i := range z {
			z[i] = f.round(combine(f.widen(x[i]), f.widen(y[i])))
		}
	}
}

func (f halfFormat) divide(data []byte, n int) {
	z := view[uint16](data)
	for i := range z {
		z[i] = f.round(f.widen(z[i]) / float32(n))
	}
}

// round returns the encoding nearest to v, or one with every bit set if v is NaN.
func (f halfFormat) round(v float32) uint16 {
	if math.IsNaN(float64(v)) {
		return math.MaxUint16
	}
	return f.narrow(v)
}
