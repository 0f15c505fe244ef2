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
	XORQ(index, index)

	address := func(s stream, ahead int) Mem {
		return Mem{Base: s.base, Index: index, Scale: uint8(s.size), Disp: ahead * s.size}
	}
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

	for _, vectors := range []int{unroll, 1} {
		pass(vectors*p.vector, func() {
			results := make([]vector, vectors)
			for i := range results {
				results[i] = compute(func(s stream) Op { return address(s, i*p.vector) })
			}
			for i, r := range results {
				VMOVUPS(r, address(dst, i*p.vector))
			}
		})
	}
	if p.least < p.vector {
		// Less than a vector is repeated to fill one, and stored from its low end.
		partial := func(broadcast instruction) reg.Register {
			return compute(func(s stream) Op {
				r := newVector(p.vector)
				broadcast(address(s, 0), r)
				return r
			}).AsX()
		}
		pass(8, func() { VMOVQ(partial(VPBROADCASTQ), address(dst, 0)) })
		pass(2, func() { VPEXTRW(U8(0), partial(VPBROADCASTW), address(dst, 0)) })
	}
	VZEROUPPER()
	RET()
}
