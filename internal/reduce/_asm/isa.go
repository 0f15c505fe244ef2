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

// unroll is the number of vectors in one turn of a main loop.
const unroll = 4

func (v isa) vector() vector {
	if v == avx512 {
		return ZMM()
	}
	return YMM()
}

func (v isa) halfVector() vector {
	if v == avx512 {
		return YMM()
	}
	return XMM()
}

// apply emits an instruction whose result goes to a new vector.
func (v isa) apply(in instruction, sources ...Op) vector {
	r := v.vector()
	in(append(sources, r)...)
	return r
}

// binary returns the operation x in y.
func (v isa) binary(in instruction) binary {
	return func(x, y vector) vector { return v.apply(in, y, x) }
}

func (v isa) load(m Mem) vector { return v.apply(VMOVUPS, m) }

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

// A stream is a slice that a loop walks through.
type stream struct {
	base reg.Register
	size int // bytes in an element
}

func newStream(param string, size int) stream {
	return stream{Load(Param(param).Base(), GP64()), size}
}

// loop emits the rest of a function: it sets the elements of the slice parameter
// out, step at a time, to what compute returns. Given a stream, at addresses the
// elements to read. Each turn reads before it writes, so out may be an input too.
func loop(out string, size, step int, compute func(at func(stream) Mem) vector) {
	dst, left, index := newStream(out, size), Load(Param(out).Len(), GP64()), GP64()
	XORQ(index, index)

	pass := func(name, next string, vectors int) {
		Label(name)
		CMPQ(left, U32(vectors*step))
		JB(LabelRef(next))
		at := func(s stream, i int) Mem {
			return Mem{Base: s.base, Index: index, Scale: uint8(s.size), Disp: i * step * s.size}
		}
		results := make([]vector, vectors)
		for i := range results {
			results[i] = compute(func(s stream) Mem { return at(s, i) })
		}
		for i, r := range results {
			VMOVUPS(r, at(dst, i))
		}
		ADDQ(U32(vectors*step), index)
		SUBQ(U32(vectors*step), left)
		JMP(LabelRef(name))
	}
	pass("unrolled", "single", unroll)
	pass("single", "done", 1)

	Label("done")
	VZEROUPPER()
	RET()
}
