package reduce

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// eachKernel runs a test for every suite, operator and type from first to last.
func eachKernel(t *testing.T, first, last Type, test func(*testing.T, Op, Type, Kernel)) {
	for _, s := range suites {
		for typ := first; typ <= last; typ++ {
			for op := Sum; op < opLimit; op++ {
				if isFloat(typ) && op >= And {
					continue
				}
				t.Run(fmt.Sprint(s.name, "/", typ, "/", op), func(t *testing.T) { test(t, op, typ, s.suite[typ].kernels[op]) })
			}
		}
	}
}

// longest covers two unrolled turns of the widest vectors, then single ones and a tail.
const longest = 2*4*64 + 3*64

const guardBytes = 64

// guarded copies data to an offset in a new buffer, with a pattern on both sides.
func guarded(data []byte, offset int) (whole, inner []byte) {
	whole = bytes.Repeat([]byte{0xa5}, guardBytes+offset+len(data)+guardBytes)
	inner = whole[guardBytes+offset:][:len(data)]
	copy(inner, data)
	return whole, inner
}

func requireGuarded(t *testing.T, want, whole []byte, offset int, what string) {
	if expected, _ := guarded(want, offset); !bytes.Equal(expected, whole) {
		t.Helper()
		require.Equal(t, expected, whole, "%s, %d bytes at offset %d", what, len(want), offset)
	}
}

func TestEveryLengthAlignmentAndAlias(t *testing.T) {
	eachKernel(t, Int8, Float64, func(t *testing.T, op Op, typ Type, kernel Kernel) {
		random := rand.New(rand.NewPCG(uint64(op), uint64(typ)))
		a, b := mixture(random, typ, longest), mixture(random, typ, longest)
		want, square := plainLoop(op, typ, a, b), plainLoop(op, typ, a, a)
		for n := 0; n <= longest; n += typ.Size() {
			i, j, k := random.IntN(64), random.IntN(64), random.IntN(64)
			wholeA, x := guarded(a[:n], i)
			wholeB, y := guarded(b[:n], j)
			wholeDst, z := guarded(make([]byte, n), k)

			kernel(z, x, y)
			requireGuarded(t, want[:n], wholeDst, k, "dst")
			requireGuarded(t, a[:n], wholeA, i, "a")
			requireGuarded(t, b[:n], wholeB, j, "b")

			kernel(x, x, y)
			requireGuarded(t, want[:n], wholeA, i, "dst = a")
			copy(x, a)
			kernel(y, x, y)
			requireGuarded(t, want[:n], wholeB, j, "dst = b")
			kernel(x, x, x)
			requireGuarded(t, square[:n], wholeA, i, "dst = a = b")
		}
		kernel(nil, nil, nil)
	})
}

func requireElements(t *testing.T, typ Type, want, got []byte, operands ...[]byte) {
	t.Helper()
	if bytes.Equal(want, got) {
		return
	}
	for i := range len(want) / typ.Size() {
		var in []uint64
		for _, operand := range operands {
			in = append(in, element(typ, operand, i))
		}
		require.Equal(t, element(typ, want, i), element(typ, got, i), "element %d, from %#x", i, in)
	}
}

func TestEveryPairOfSpecialValues(t *testing.T) {
	eachKernel(t, Int8, Float64, func(t *testing.T, op Op, typ Type, kernel Kernel) {
		var a, b []byte
		for _, x := range specials(typ) {
			for _, y := range specials(typ) {
				a, b = appendElement(typ, a, x), appendElement(typ, b, y)
			}
		}
		// Twice over, so that every pair meets the vector body.
		a, b = slices.Repeat(a, 2), slices.Repeat(b, 2)
		want, got := plainLoop(op, typ, a, b), make([]byte, len(a))
		kernel(got, a, b)
		requireElements(t, typ, want, got, a, b)
		kernel(got, b, a)
		requireElements(t, typ, want, got, b, a)
	})
}

func TestEveryHalf(t *testing.T) {
	var a []byte
	for h := range uint64(1 << 16) {
		a = appendElement(Float16, a, h)
	}
	eachKernel(t, Float16, BFloat16, func(t *testing.T, op Op, typ Type, kernel Kernel) {
		// Operands of like size make ties and carries common.
		random := rand.New(rand.NewPCG(1, uint64(op)))
		var b []byte
		for h := range uint64(1 << 16) {
			b = appendElement(typ, b, h^random.Uint64()&0x87ff)
		}
		got := make([]byte, len(a))
		kernel(got, a, b)
		requireElements(t, typ, plainLoop(op, typ, a, b), got, a, b)
	})
}

func TestKernelsDoNotAllocate(t *testing.T) {
	data := make([]byte, 200)
	eachKernel(t, Int8, Float64, func(t *testing.T, _ Op, _ Type, kernel Kernel) {
		assert.Zero(t, testing.AllocsPerRun(10, func() { kernel(data, data, data) }))
	})
}

func TestForRefusesWhatDoesNotExist(t *testing.T) {
	for typ := range typeLimit + 2 {
		for op := range opLimit + 2 {
			exists := typ.Size() > 0 && op >= Sum && op <= Xor && (!isFloat(typ) || op < And)
			assert.Equal(t, exists, For(op, typ) != nil, "%v of %v", op, typ)
		}
	}
}

func TestDividers(t *testing.T) {
	for _, s := range suites {
		for typ := Int8; typ < typeLimit; typ++ {
			t.Run(fmt.Sprint(s.name, "/", typ), func(t *testing.T) {
				random := rand.New(rand.NewPCG(2, uint64(typ)))
				data := mixture(random, typ, longest)
				for _, n := range []int{1, 2, 3, 7, 128, 256, 65537, 1<<24 + 1, math.MaxInt} {
					want := plainQuotients(typ, data, n)
					for size := 0; size <= longest; size += typ.Size() {
						offset := random.IntN(64)
						whole, inner := guarded(data[:size], offset)
						s.suite[typ].divide(inner, n)
						requireGuarded(t, want[:size], whole, offset, fmt.Sprint("divided by ", n))
					}
				}
			})
		}
	}
}

func TestDivideTakesAnySize(t *testing.T) {
	data := mixture(rand.New(rand.NewPCG(3, 3)), Float64, 512<<10+24)
	want := plainQuotients(Float64, data, 3)
	require.NoError(t, Divide(Float64, data, 3))
	requireElements(t, Float64, want, data)
	assert.Zero(t, testing.AllocsPerRun(2, func() { _ = Divide(Float64, data, 3) }))
}

func TestDivideRefusesBadArguments(t *testing.T) {
	data := []byte{6}
	assert.ErrorContains(t, Divide(Int8, data, 0), "int8 by 0")
	assert.ErrorContains(t, Divide(Int8, data, -2), "by -2")
	assert.ErrorContains(t, Divide(0, data, 2), "Type(0)")
	assert.ErrorContains(t, Divide(200, data, 2), "Type(200)")
	assert.Equal(t, []byte{6}, data)
}

func TestKernelsStopAtTheShortestSlice(t *testing.T) {
	eachKernel(t, Int8, Float64, func(t *testing.T, op Op, typ Type, kernel Kernel) {
		random := rand.New(rand.NewPCG(4, 4))
		a, b := mixture(random, typ, longest), mixture(random, typ, longest)
		for _, n := range []int{0, 3, 64, 131} {
			whole := n - n%typ.Size()
			want := append(plainLoop(op, typ, a[:whole], b[:whole]), make([]byte, longest-whole)...)
			for short := range 3 {
				dst := make([]byte, longest)
				args := [][]byte{dst, a, b}
				args[short] = args[short][:n]
				kernel(args[0], args[1], args[2])
				require.Equal(t, want, dst, "argument %d has %d bytes", short, n)
			}
		}
	})
}

func TestFunc(t *testing.T) {
	type celsius float32
	sum, err := Func[celsius](Sum)
	require.NoError(t, err)
	const count = maxRun + 5 // several runs of assembly, and a remainder
	values := slices.Repeat([]celsius{1.5}, count)
	sum(values, values, values)
	assert.Equal(t, slices.Repeat([]celsius{3}, count), values)
	assert.Zero(t, testing.AllocsPerRun(2, func() { sum(values, values, nil) }))

	_, err = Func[float64](Xor)
	assert.ErrorContains(t, err, "xor does not apply to float64")
	_, err = Func[string](Sum)
	assert.ErrorContains(t, err, "sum does not apply to string")
}

func BenchmarkSum(b *testing.B) {
	for _, s := range suites {
		for _, typ := range []Type{Int32, Float16, BFloat16, Float32} {
			for _, size := range []int{8, 8 << 10, 256 << 10} {
				b.Run(fmt.Sprint(s.name, "/", typ, "/", size), func(b *testing.B) {
					kernel, dst, src := s.suite[typ].kernels[Sum], make([]byte, size), make([]byte, size)
					b.SetBytes(int64(size))
					for b.Loop() {
						kernel(dst, dst, src)
					}
				})
			}
		}
	}
}
