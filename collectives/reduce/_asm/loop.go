package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// unroll is the number of vectors in one turn of a main loop.
const unroll = 4

// A stream is a slice that a loop walks through.
type stream struct {
	base reg.Register
	size int // bytes in an element
}

func newStream(param string, size int) stream {
	return stream{Load(Param(param).Base(), GP64()), size}
}

// at returns the operand for the element that is so far ahead of an index.
func (s stream) at(index reg.Register, ahead int) Mem {
	return Mem{Base: s.base, Index: index, Scale: uint8(s.size), Disp: ahead * s.size}
}

// A pace says how a loop advances, in elements of its slices.
type pace struct {
	vector int // what one vector holds
	least  int // what the length is a multiple of: vector, or 2 for the bytes of a half
}

// A body emits the computation of one vector. Given a stream, at returns the
// operand that has its elements.
type body = func(at func(stream) Op) vector

// loop emits the rest of a function, which fills the slice parameter out with
// what compute returns. Each turn reads before it writes, so out may be an input
// too.
func loop(out string, size int, p pace, compute body) {
	dst, left, index := newStream(out, size), Load(Param(out).Len(), GP64()), GP64()

	// pass repeats a turn that takes n elements while so many are left.
	pass := func(n int, turn func()) {
		top, end := fmt.Sprint("by", n), fmt.Sprint("below", n)
		CMPQ(left, U32(n))
		JB(LabelRef(end))
		Label(top)
		turn()
		ADDQ(U32(n), index)
		SUBQ(U32(n), left)
		CMPQ(left, U32(n))
		JAE(LabelRef(top))
		Label(end)
	}

	// vectors emits a turn that takes so many vectors at each of the places.
	vectors := func(each int, places ...reg.Register) {
		results := make([]vector, each*len(places))
		at := func(s stream, i int) Mem { return s.at(places[i/each], i%each*p.vector) }
		for i := range results {
			results[i] = compute(func(s stream) Op { return at(s, i) })
		}
		for i, r := range results {
			VMOVUPS(r, at(dst, i))
		}
	}

	// The main loop walks two halves at once. The processor fetches only so far ahead of
	// each place, so that keeps more lines on their way from memory or another core.
	first := GP64()
	XORQ(first, first)
	MOVQ(left, index)
	ANDQ(I32(int32(-unroll*p.vector)), index)
	JZ(LabelRef("rest"))
	SHRQ(U8(1), index)
	Label("halves")
	vectors(unroll/2, first, index)
	ADDQ(U32(unroll/2*p.vector), first)
	ADDQ(U32(unroll/2*p.vector), index)
	SUBQ(U32(unroll*p.vector), left)
	CMPQ(left, U32(unroll*p.vector))
	JAE(LabelRef("halves"))
	Label("rest")

	pass(p.vector, func() { vectors(1, index) })
	if p.least < p.vector {
		// Less than a vector is repeated to fill one, and stored from its low end.
		partial := func(broadcast instruction) reg.Register {
			return compute(func(s stream) Op {
				r := newVector(p.vector)
				broadcast(s.at(index, 0), r)
				return r
			}).AsX()
		}
		pass(8, func() { VMOVQ(partial(VPBROADCASTQ), dst.at(index, 0)) })
		pass(2, func() { VPEXTRW(U8(0), partial(VPBROADCASTW), dst.at(index, 0)) })
	}
	VZEROUPPER()
	RET()
}
