package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An isa is a set of amd64 vector instructions. Its methods emit code, and hide
// the differences between the sets.
type isa struct {
	name  string
	width int // bytes in a vector
}

var (
	avx2   = isa{"AVX2", 32}
	avx512 = isa{"AVX512", 64}
)

type (
	// A vector is a virtual register.
	vector = reg.VecVirtual
	// An instruction takes its operands in the assembler's order, the result last.
	instruction = func(...Op)
	// A binary emits code that combines two vectors, and leaves both unchanged.
	binary = func(x, y vector) vector
)

func newVector(width int) vector {
	return map[int]func() vector{16: XMM, 32: YMM, 64: ZMM}[width]()
}

// apply emits an instruction whose result goes to a new vector.
func (v isa) apply(in instruction, sources ...Op) vector {
	r := newVector(v.width)
	in(append(sources, r)...)
	return r
}

// binary returns the operation x in y.
func (v isa) binary(in instruction) binary {
	return func(x, y vector) vector { return v.apply(in, y, x) }
}

func (v isa) load(m Op) vector { return v.apply(VMOVUPS, m) }

func (v isa) and(x, y vector) vector    { return v.apply(VANDPS, y, x) }
func (v isa) andNot(x, y vector) vector { return v.apply(VANDNPS, x, y) }
func (v isa) or(x, y vector) vector     { return v.apply(VORPS, y, x) }
func (v isa) xor(x, y vector) vector    { return v.apply(VXORPS, y, x) }

// repeat64 returns a vector with the given bits in each 64-bit lane.
func (v isa) repeat64(bits uint64) vector {
	scalar, low := GP64(), XMM()
	MOVQ(U64(bits), scalar)
	VMOVQ(scalar, low)
	return v.apply(VPBROADCASTQ, low)
}

func (v isa) repeat32(bits uint32) vector { return v.repeat64(uint64(bits)<<32 | uint64(bits)) }

// blend returns y in the bytes where mask is set, and x elsewhere. It needs AVX2.
func blend(x, y, mask vector) vector {
	r := YMM()
	VPBLENDVB(mask, y, x, r)
	return r
}
