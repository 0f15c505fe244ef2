package collectives

import (
	"errors"
	"math"
	"slices"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// multiplyComplex is the kernel of Prod for complex numbers whose parts are of type T.
func multiplyComplex[T float32 | float64](dst, a, b []byte) {
	z, x, y := elements[[2]T](dst), elements[[2]T](a), elements[[2]T](b)
	for i := range z {
		re := T(x[i][0]*y[i][0]) - T(x[i][1]*y[i][1]) //nolint:unconvert // conversions forbid fused operations, which only some processors have
		im := T(x[i][0]*y[i][1]) + T(x[i][1]*y[i][0]) //nolint:unconvert // likewise
		z[i] = [2]T{oneNaN(re), oneNaN(im)}
	}
}

// oneNaN makes every NaN the same, since processors differ in its sign and payload.
func oneNaN[T float32 | float64](v T) T {
	if math.IsNaN(float64(v)) {
		return T(math.NaN())
	}
	return v
}

// preMultiply turns a call with [PreMulSum] into one with [Sum] on the products.
func (a *args) preMultiply(rank int) error {
	if a.onDevice {
		return errors.New("PreMulSum is for host memory: multiply on the GPU first, and use Sum")
	}
	products := a.dst
	a.inPlace = len(a.dst) == len(a.src) && (a.kind != schedule.ExScan || rank > 0) // else dst has no room, or is to be kept
	if !a.inPlace {
		products = make([]byte, len(a.src), max(len(a.src), minScratch))
	}
	_, t := a.op.arithmetic(a.elemType)
	const blockSize = 4 << 10
	multiply, factors := reduce.For(reduce.Prod, t), slices.Repeat(encode(t, a.op.factor), min(len(products), blockSize)/t.Size())
	for at := 0; at < len(products); at += blockSize {
		multiply(products[at:], a.src[at:], factors)
	}
	a.src, a.op = products, Sum
	return nil
}

// encode returns the bytes of v as a floating-point number of type t.
func encode(t reduce.Type, v float64) []byte {
	b := make([]byte, t.Size(), minScratch)
	switch t {
	case reduce.Float16:
		elements[mem.Float16](b)[0] = mem.NewFloat16(float32(v))
	case reduce.BFloat16:
		elements[mem.BFloat16](b)[0] = mem.NewBFloat16(float32(v))
	case reduce.Float32:
		elements[float32](b)[0] = float32(v)
	default:
		elements[float64](b)[0] = v
	}
	return b
}
