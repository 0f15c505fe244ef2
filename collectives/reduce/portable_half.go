package reduce

import (
	"math"

	"github.com/tagwire/tagwire/tl/mem"
)

// A halfFormat is Float16 or BFloat16. Its loops branch on the format and the
// operator, which costs far less than calling a function value for each element.
type halfFormat Type

func (f halfFormat) arithmetic() arithmetic {
	m := arithmetic{divide: f.divide}
	for op := Sum; op <= Max; op++ {
		m.kernels[op] = func(dst, a, b []byte) { f.combine(op, dst, a, b) }
	}
	return m
}

func (f halfFormat) combine(op Op, dst, a, b []byte) {
	z, x, y := operands[uint16](dst, a, b)
	for i := range z {
		v, w := f.widen(x[i]), f.widen(y[i])
		switch op {
		case Sum:
			v += w
		case Prod:
			v *= w
		case Min:
			v = min(v, w)
		case Max:
			v = max(v, w)
		}
		z[i] = f.narrow(v)
	}
}

func (f halfFormat) divide(data []byte, n int) {
	z := view[uint16](data)
	for i := range z {
		z[i] = f.narrow(f.widen(z[i]) / float32(n))
	}
}

func (f halfFormat) widen(bits uint16) float32 {
	if Type(f) == BFloat16 {
		return mem.BFloat16FromBits(bits).Float32()
	}
	return mem.Float16FromBits(bits).Float32()
}

// narrow returns the encoding nearest to v, or one with every bit set if v is NaN.
func (f halfFormat) narrow(v float32) uint16 {
	switch {
	case math.IsNaN(float64(v)):
		return math.MaxUint16
	case Type(f) == BFloat16:
		return mem.NewBFloat16(v).Bits()
	}
	return mem.NewFloat16(v).Bits()
}
