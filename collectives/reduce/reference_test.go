package reduce

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"

	"github.com/tagwire/tagwire/tl/mem"
)

// The reference works on one element at a time, held in the low bits of a uint64.

func isFloat(t Type) bool  { return t >= Float16 }
func isSigned(t Type) bool { return t <= Int64 }

func element(t Type, data []byte, i int) uint64 {
	var word [8]byte
	copy(word[:t.Size()], data[i*t.Size():])
	return binary.LittleEndian.Uint64(word[:])
}

func appendElement(t Type, data []byte, bits uint64) []byte {
	return binary.LittleEndian.AppendUint64(data, bits)[:len(data)+t.Size()]
}

func signExtend(t Type, bits uint64) int64 {
	unused := 64 - 8*t.Size()
	return int64(bits<<unused) >> unused
}

func toFloat32(t Type, bits uint64) float32 {
	switch t {
	case Float16:
		return mem.Float16FromBits(uint16(bits)).Float32()
	case BFloat16:
		return mem.BFloat16FromBits(uint16(bits)).Float32()
	}
	return math.Float32frombits(uint32(bits))
}

func fromFloat[T float](t Type, v T) uint64 {
	switch {
	case math.IsNaN(float64(v)):
		return math.MaxUint64
	case t == Float16:
		return uint64(mem.NewFloat16(float32(v)).Bits())
	case t == BFloat16:
		return uint64(mem.NewBFloat16(float32(v)).Bits())
	case t == Float32:
		return uint64(math.Float32bits(float32(v)))
	}
	return math.Float64bits(float64(v))
}

func compute[T integer | float](op Op, x, y T) T {
	return [...]T{Sum: x + y, Prod: x * y, Min: min(x, y), Max: max(x, y)}[op]
}

func combine(op Op, t Type, x, y uint64) uint64 {
	switch {
	case op >= And:
		return [...]uint64{And: x & y, Or: x | y, Xor: x ^ y}[op]
	case t == Float64:
		return fromFloat(t, compute(op, math.Float64frombits(x), math.Float64frombits(y)))
	case isFloat(t):
		return fromFloat(t, compute(op, toFloat32(t, x), toFloat32(t, y)))
	case isSigned(t):
		return uint64(compute(op, signExtend(t, x), signExtend(t, y)))
	}
	return compute(op, x, y)
}

func plainLoop(op Op, t Type, a, b []byte) (dst []byte) {
	for i := range len(a) / t.Size() {
		dst = appendElement(t, dst, combine(op, t, element(t, a, i), element(t, b, i)))
	}
	return dst
}

func quotient(t Type, x uint64, n int) uint64 {
	switch {
	case t == Float64:
		return fromFloat(t, math.Float64frombits(x)/float64(n))
	case isFloat(t):
		return fromFloat(t, toFloat32(t, x)/float32(n))
	case isSigned(t):
		return uint64(new(big.Int).Quo(big.NewInt(signExtend(t, x)), big.NewInt(int64(n))).Int64())
	}
	return x / uint64(n)
}

func plainQuotients(t Type, data []byte, n int) (dst []byte) {
	for i := range len(data) / t.Size() {
		dst = appendElement(t, dst, quotient(t, element(t, data, i), n))
	}
	return dst
}

// specials returns the values at which arithmetic is likeliest to go wrong.
func specials(t Type) []uint64 {
	sign := uint64(1) << (8*t.Size() - 1)
	values := []uint64{0, 1, 2, 3, sign >> 1, sign - 2, sign - 1}
	if isFloat(t) {
		one, inf := fromFloat(t, 1.0), fromFloat(t, math.Inf(1))
		normal := inf & -inf // the smallest; half of it is the quiet bit
		values = append(values, normal-1, normal, one-1, one, one+1, inf-1, inf, inf+1, inf+normal/2, inf+normal/2+5)
	}
	for _, v := range values {
		values = append(values, v|sign)
	}
	return values
}

// mixture returns size bytes of random elements, a quarter of them special.
func mixture(random *rand.Rand, t Type, size int) (data []byte) {
	special := specials(t)
	for len(data) < size {
		bits := random.Uint64()
		if random.IntN(4) == 0 {
			bits = special[random.IntN(len(special))]
		}
		data = appendElement(t, data, bits)
	}
	return data
}
