package collectives_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

type (
	celsius float32
	serial  uint16
)

func checkOp[T collectives.Number](ctx context.Context, t *testing.T, comms []*collectives.Comm, op collectives.Op, fold func(a, b T) T, value func(rank, i int) T) {
	t.Helper()
	for _, kind := range reductions {
		testCase[T]{kind, len(comms), 131, 1, op, fold, value}.drive(ctx, t, comms, someRanks)
	}
}

func checkIntegers[T integer](t *testing.T) {
	comms, ctx := local(t, 3)
	value := func(rank, i int) T { return T(scramble(rank, i) * 0x10001) }
	checkOp(ctx, t, comms, collectives.Sum, func(a, b T) T { return a + b }, value)
	checkOp(ctx, t, comms, collectives.Prod, func(a, b T) T { return a * b }, value)
	checkOp(ctx, t, comms, collectives.Min, func(a, b T) T { return min(a, b) }, value)
	checkOp(ctx, t, comms, collectives.Max, func(a, b T) T { return max(a, b) }, value)
	checkOp(ctx, t, comms, collectives.BitAnd, func(a, b T) T { return a & b }, value)
	checkOp(ctx, t, comms, collectives.BitOr, func(a, b T) T { return a | b }, value)
	checkOp(ctx, t, comms, collectives.BitXor, func(a, b T) T { return a ^ b }, value)
	checkAverage(ctx, t, comms, func(n int) T { return T(n) })
}

// checkFloats uses small whole numbers, so that no order of operations rounds.
func checkFloats[T collectives.Number](from func(float32) T, to func(T) float32) func(*testing.T) {
	return func(t *testing.T) {
		comms, ctx := local(t, 3)
		value := func(rank, i int) T { return from(float32(scramble(rank, i)>>20%11) - 5) }
		nonzero := func(rank, i int) T { return from(float32(scramble(rank, i)>>20%3*2) - 3) }
		checkOp(ctx, t, comms, collectives.Sum, func(a, b T) T { return from(to(a) + to(b)) }, value)
		checkOp(ctx, t, comms, collectives.Prod, func(a, b T) T { return from(to(a) * to(b)) }, nonzero)
		checkOp(ctx, t, comms, collectives.Min, func(a, b T) T { return from(min(to(a), to(b))) }, value)
		checkOp(ctx, t, comms, collectives.Max, func(a, b T) T { return from(max(to(a), to(b))) }, value)
		checkAverage(ctx, t, comms, func(n int) T { return from(float32(n)) })

		each(comms, func(c *collectives.Comm) {
			for _, op := range []collectives.Op{collectives.Sum, collectives.Prod, collectives.Min, collectives.Max, collectives.Avg} {
				buf := slices.Repeat([]T{from(1)}, 4)
				buf[c.Rank()] = from(float32(math.NaN()))
				assert.NoError(t, collectives.AllReduce(ctx, c, buf, buf, op))
				for i, v := range buf {
					assert.Equal(t, i < 3, math.IsNaN(float64(to(v))), "%v: element %d", op, i)
				}
			}
		})
	}
}

// checkAverage has rank r give 2r more than rank 0, so n ranks average n-1 more.
func checkAverage[T collectives.Number](ctx context.Context, t *testing.T, comms []*collectives.Comm, of func(int) T) {
	t.Helper()
	size := len(comms)
	each(comms, func(c *collectives.Comm) {
		for _, kind := range []schedule.Kind{schedule.AllReduce, schedule.Reduce, schedule.ReduceScatter} {
			tr := testCase[T]{
				kind, size, 37, size - 1, collectives.Avg,
				func(a, _ T) T { return a }, func(rank, i int) T { return of(i%9 + 2*rank) },
			}
			p, at := tr.part(c.Rank(), c.Rank()%2 == 0), 0
			if kind == schedule.ReduceScatter {
				at = c.Rank() * tr.count
			}
			for i := range p.want {
				p.want[i] = of((at+i)%9 + size - 1)
			}
			p.run(ctx, t, c)
		}
	})
}

func TestEveryTypeAndOperator(t *testing.T) {
	for name, test := range map[string]func(*testing.T){
		"int": checkIntegers[int], "int8": checkIntegers[int8], "int16": checkIntegers[int16],
		"int32": checkIntegers[int32], "int64": checkIntegers[int64],
		"uint": checkIntegers[uint], "uint8": checkIntegers[uint8], "uint16": checkIntegers[uint16],
		"uint32": checkIntegers[uint32], "uint64": checkIntegers[uint64], "uintptr": checkIntegers[uintptr],
		"named integer": checkIntegers[serial],

		"float32":     checkFloats(func(f float32) float32 { return f }, func(f float32) float32 { return f }),
		"float64":     checkFloats(func(f float32) float64 { return float64(f) }, func(f float64) float32 { return float32(f) }),
		"named float": checkFloats(func(f float32) celsius { return celsius(f) }, func(f celsius) float32 { return float32(f) }),
		"Float16":     checkFloats(mem.NewFloat16, mem.Float16.Float32),
		"BFloat16":    checkFloats(mem.NewBFloat16, mem.BFloat16.Float32),
	} {
		t.Run(name, test)
	}
}

func TestAverageByEveryAlgorithm(t *testing.T) {
	for _, size := range []int{1, 2, 5} {
		comms, ctx := local(t, size)
		for _, a := range schedule.Algorithms() {
			force(t, comms, a.String())
			checkAverage(ctx, t, comms, func(n int) float64 { return float64(n) })
		}
	}
}

func elementwise[T any](name string, commutative bool, fold func(a, b T) T) collectives.Op {
	return collectives.NewOp(name, commutative, func(dst, a, b []T) {
		for i := range dst {
			dst[i] = fold(a[i], b[i])
		}
	})
}

// compose is associative but not commutative. A value stands for the function
// mx+c, with m in its upper half.
func compose(f, g uint64) uint64 {
	m, c := uint32(f>>32)*uint32(g>>32), uint32(g>>32)*uint32(f)+uint32(g)
	return uint64(m)<<32 | uint64(c)
}

func compositions(kind schedule.Kind, size, count, root int) testCase[uint64] {
	return testCase[uint64]{
		kind, size, count, root, elementwise("compose", false, compose), compose,
		func(rank, i int) uint64 { return scramble(rank, i) | 1<<32 },
	}
}

func TestOwnOperators(t *testing.T) {
	modular := func(a, b uint32) uint32 { return uint32((uint64(a) + uint64(b)) % 65521) }
	for size := 2; size <= mostRanks; size++ {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			comms, ctx := local(t, size)
			everyMethod(t, comms, func(kind schedule.Kind, a schedule.Algorithm) {
				if !slices.Contains(reductions, kind) {
					return
				}
				for root := range size {
					compositions(kind, size, 1+root*9, root).drive(ctx, t, comms, someRanks>>root)
				}
				tr := sums(kind, size, 50, 1)
				tr.op, tr.fold = elementwise("modular sum", true, modular), modular
				tr.drive(ctx, t, comms, someRanks)
				require.Equal(t, a.String(), comms[0].LastAlgorithm(), "a commutative operator suits every algorithm")
			})
		})
	}
}

func TestOwnOperatorGetsWholeElements(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		comms, ctx := local(t, 3, collectives.WithLanes(lane),
			collectives.WithSetting("TAGWIRE_EAGER_LIMIT", "0"), collectives.WithSetting("TAGWIRE_PIECE_SIZE", "67"))
		everyMethod(t, comms, func(kind schedule.Kind, _ schedule.Algorithm) {
			if slices.Contains(reductions, kind) {
				compositions(kind, 3, 500, 1).drive(ctx, t, comms, someRanks)
			}
		})
	})
}
