package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

var integers = []struct {
	bits                           int
	add, mul, min, max, minU, maxU instruction
}{
	{8, VPADDB, nil, VPMINSB, VPMAXSB, VPMINUB, VPMAXUB},
	{16, VPADDW, VPMULLW, VPMINSW, VPMAXSW, VPMINUW, VPMAXUW},
	{32, VPADDD, VPMULLD, VPMINSD, VPMAXSD, VPMINUD, VPMAXUD},
	{64, VPADDQ, VPMULLQ, VPMINSQ, VPMAXSQ, VPMINUQ, VPMAXUQ},
}

// A recipe emits the constants that an operation needs, and returns it.
type recipe = func() binary

func (v isa) integerKernels() (routines []routine) {
	emit := func(op, subject string, prepare recipe, types ...string) {
		routines = append(routines, v.begin(op, subject, v.width, types...))
		combine := prepare()
		kernelLoop(pace{v.width, v.width}, func(a, b Op) vector { return combine(v.load(a), v.load(b)) })
	}
	direct := func(in instruction) recipe { return func() binary { return v.binary(in) } }

	var all []string
	for _, t := range integers {
		signed, unsigned := fmt.Sprint("Int", t.bits), fmt.Sprint("Uint", t.bits)
		all = append(all, signed, unsigned)

		// Wrapping sums and products are the same with and without a sign.
		emit("Sum", signed, direct(t.add), signed, unsigned)
		if t.bits == 64 && v == avx2 {
			// AVX2 lacks the rest. Its products would be no faster than scalar ones.
			emit("Min", signed, pick64(false, 0), signed)
			emit("Max", signed, pick64(true, 0), signed)
			emit("Min", unsigned, pick64(false, 1<<63), unsigned)
			emit("Max", unsigned, pick64(true, 1<<63), unsigned)
			continue
		}
		if t.mul == nil {
			emit("Prod", signed, v.multiplyBytes, signed, unsigned)
		} else {
			emit("Prod", signed, direct(t.mul), signed, unsigned)
		}
		emit("Min", signed, direct(t.min), signed)
		emit("Max", signed, direct(t.max), signed)
		emit("Min", unsigned, direct(t.minU), unsigned)
		emit("Max", unsigned, direct(t.maxU), unsigned)
	}
	emit("And", "Bits", direct(VANDPS), all...)
	emit("Or", "Bits", direct(VORPS), all...)
	emit("Xor", "Bits", direct(VXORPS), all...)
	return routines
}

// multiplyBytes takes the even and the odd bytes apart, as 16-bit lanes.
func (v isa) multiplyBytes() binary {
	oddBytes := v.repeat32(0xff00ff00)
	return func(x, y vector) vector {
		even := v.andNot(v.apply(VPMULLW, y, x), oddBytes)
		odd := v.apply(VPMULLW, v.apply(VPSRLW, U8(8), y), v.and(x, oddBytes))
		return v.or(even, odd)
	}
}

// pick64 picks the greater or the lesser of 64-bit lanes with AVX2. The one
// comparison is signed; flipping the top bits first makes it unsigned.
func pick64(greater bool, flip uint64) recipe {
	return func() binary {
		key := func(x vector) vector { return x }
		if flip != 0 {
			bits := avx2.repeat64(flip)
			key = func(x vector) vector { return avx2.xor(x, bits) }
		}
		return func(x, y vector) vector {
			xGreater := avx2.apply(VPCMPGTQ, key(y), key(x))
			if greater {
				return blend(y, x, xGreater)
			}
			return blend(x, y, xGreater)
		}
	}
}
