package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// conversions emits the bulk conversions of package mem, which must treat NaN as
// its scalar ones do: decoding keeps every bit, and encoding sets the quiet bit.
func conversions() {
	const quietBit = 1 << 22
	v := avx2
	isNaN := func(x vector) vector { return v.apply(VCMPPS, unordered, x, x) }

	conversion("decodeFloat16", 4, 2, func() func(Op) vector {
		quiet := v.repeat32(quietBit)
		return func(m Op) vector {
			// The instruction makes a signaling NaN quiet. Undo that.
			r := v.widenFloat16(m)
			wasClear := v.andNot(quiet, v.apply(VPSLLD, U8(23-10), v.apply(VPMOVZXWD, m)))
			return v.andNot(r, v.and(wasClear, isNaN(r)))
		}
	})
	conversion("encodeFloat16", 2, 4, func() func(Op) vector {
		return func(m Op) vector { return v.narrowFloat16(v.load(m)) }
	})
	conversion("decodeBFloat16", 4, 2, func() func(Op) vector {
		return func(m Op) vector { return v.apply(VPSLLD, U8(16), v.apply(VPMOVZXWD, m)) }
	})
	conversion("encodeBFloat16", 2, 4, func() func(Op) vector {
		quiet, addBias := v.repeat32(quietBit), v.bfloat16Bias()
		return func(m Op) vector {
			x, r := v.load(m), XMM()
			lanes := v.apply(VPSRLD, U8(16), blend(addBias(x), v.or(x, quiet), isNaN(x)))
			VEXTRACTI128(U8(1), lanes, r)
			VPACKUSDW(r, lanes.AsX(), r)
			return r
		}
	})
}

// conversion emits a function between slices whose elements have the given sizes.
func conversion(name string, dstSize, srcSize int, prepare func() func(Op) vector) {
	const lanes = 8
	elem := map[int]string{2: "uint16", 4: "float32"}
	TEXT(name+avx2.name, NOSPLIT, fmt.Sprintf("func(dst []%s, src []%s)", elem[dstSize], elem[srcSize]))
	convert, src := prepare(), newStream("src", srcSize)
	loop("dst", dstSize, pace{lanes, lanes}, func(at func(stream) Op) vector { return convert(at(src)) })
}
