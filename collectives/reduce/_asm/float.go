package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// A precision has the instructions for float32 or float64.
type precision struct {
	add, mul, div, min, max, compare, move, broadcast instruction
	fromInt                                           func(n, upper, r Op)
}

var (
	single = precision{VADDPS, VMULPS, VDIVPS, VMINPS, VMAXPS, VCMPPS, VMOVAPS, VBROADCASTSS, VCVTSI2SSQ}
	double = precision{VADDPD, VMULPD, VDIVPD, VMINPD, VMAXPD, VCMPPD, VMOVAPD, VBROADCASTSD, VCVTSI2SDQ}
)

const (
	unordered     = U8(3) // the comparison that holds when either side is NaN
	nearestToEven = U8(0)
)

// A lift emits code that loads operands, passes them to f in the precision of
// the computation, and returns the result as it is to be stored.
type lift = func(f func(in ...vector) vector, operands ...Op) vector

func (v isa) floatKernels() (routines []routine) {
	for _, t := range []struct {
		name    string
		p       precision
		pace    pace
		prepare func() lift
	}{
		// Halves are slow in Go, so their loops run to the last element.
		{"Float16", single, pace{v.width / 2, 2}, func() lift { return v.liftFloat16 }},
		{"BFloat16", single, pace{v.width, 2}, v.liftBFloat16},
		{"Float32", single, pace{v.width, v.width}, func() lift { return v.liftPlain }},
		{"Float64", double, pace{v.width, v.width}, func() lift { return v.liftPlain }},
	} {
		for _, op := range []string{"Sum", "Prod", "Min", "Max"} {
			routines = append(routines, v.begin(op, t.name, t.pace.least, t.name))
			lift, combine := t.prepare(), v.floatOp(t.p, op)
			kernelLoop(t.pace, func(a, b Op) vector {
				return lift(func(in ...vector) vector { return combine(in[0], in[1]) }, a, b)
			})
		}

		routines = append(routines, v.begin(divide, t.name, t.pace.least, t.name))
		lift, quotient, n, data := t.prepare(), v.floatOp(t.p, divide), v.divisor(t.p), newStream("data", 1)
		loop("data", 1, t.pace, func(at func(stream) Op) vector {
			return lift(func(in ...vector) vector { return quotient(in[0], n) }, at(data))
		})
	}
	return routines
}

// floatOp returns an operation that sets every bit of a result that is NaN.
//
// VMINPS and VMAXPS return their second operand when the two compare equal or
// either is NaN. So they run both ways round: the results differ in the sign of
// a zero, which OR settles for the minimum and AND for the maximum.
func (v isa) floatOp(p precision, op string) binary {
	markNaN := v.markNaN(p)
	return func(x, y vector) vector {
		switch op {
		case "Min":
			return markNaN(v.or(v.apply(p.min, x, y), v.apply(p.min, y, x)), x, y)
		case "Max":
			return markNaN(v.and(v.apply(p.max, x, y), v.apply(p.max, y, x)), x, y)
		}
		r := v.apply(map[string]instruction{"Sum": p.add, "Prod": p.mul, divide: p.div}[op], y, x)
		return markNaN(r, r, r)
	}
}

// markNaN returns an operation that sets every bit of r where x or y is NaN.
func (v isa) markNaN(p precision) func(r, x, y vector) vector {
	if v == avx2 {
		return func(r, x, y vector) vector { return v.or(r, v.apply(p.compare, unordered, x, y)) }
	}
	ones := v.repeat64(math.MaxUint64)
	return func(r, x, y vector) vector {
		nan := K()
		p.compare(unordered, x, y, nan)
		p.move(ones, nan, r)
		return r
	}
}

// divisor returns the parameter n in every lane.
func (v isa) divisor(p precision) vector {
	n, low := Load(Param("n"), GP64()), XMM()
	VMOVQ(n, low) // the conversion keeps the upper lanes, so define them
	p.fromInt(n, low, low)
	return v.apply(p.broadcast, low)
}

func (v isa) liftPlain(f func(...vector) vector, operands ...Op) vector {
	return f(each(operands, v.load)...)
}

func (v isa) liftFloat16(f func(...vector) vector, operands ...Op) vector {
	return v.narrowFloat16(f(each(operands, v.widenFloat16)...))
}

func (v isa) widenFloat16(m Op) vector { return v.apply(VCVTPH2PS, m) }

func (v isa) narrowFloat16(x vector) vector {
	r := newVector(v.width / 2)
	VCVTPS2PH(nearestToEven, x, r)
	return r
}

// liftBFloat16 computes the even and the odd elements apart, so that none has to
// leave its 32-bit lane.
func (v isa) liftBFloat16() lift {
	upper, addBias := v.repeat32(0xffff0000), v.bfloat16Bias()
	// Only a NaN, with every bit set, overflows. The maximum restores it.
	round := func(x vector) vector { return v.apply(VPMAXUD, addBias(x), x) }
	return func(f func(...vector) vector, operands ...Op) vector {
		pairs := each(operands, v.load)
		even := round(f(each(pairs, func(x vector) vector { return v.apply(VPSLLD, U8(16), x) })...))
		odd := round(f(each(pairs, func(x vector) vector { return v.and(x, upper) })...))
		return v.or(v.apply(VPSRLD, U8(16), even), v.and(odd, upper))
	}
}

// bfloat16Bias returns an operation after which the upper half of each float32
// that is not NaN is the nearest bfloat16, with ties to even.
func (v isa) bfloat16Bias() func(vector) vector {
	one, belowHalf := v.repeat32(1), v.repeat32(0x7fff)
	return func(x vector) vector {
		odd := v.and(v.apply(VPSRLD, U8(16), x), one)
		return v.apply(VPADDD, odd, v.apply(VPADDD, belowHalf, x))
	}
}

func each[T any](items []T, f func(T) vector) []vector {
	results := make([]vector, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}
