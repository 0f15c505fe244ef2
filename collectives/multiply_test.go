package collectives_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// driveReductions drives each reduction among three ranks, short and long, and some in place.
func driveReductions[T comparable](t *testing.T, op collectives.Op, fold func(a, b T) T, value func(rank, i int) T) {
	comms, ctx := local(t, 3)
	for _, kind := range reductions {
		for _, count := range []int{5, 20_001} {
			testCase[T]{kind, len(comms), count, 1, op, fold, value}.drive(ctx, t, comms, someRanks)
		}
	}
}

func complexReductions[T complex64 | complex128](t *testing.T) {
	value := func(rank, i int) T { return T(complex(float64(scramble(rank, i)%9)+1, float64(scramble(i, rank)%9)+1)) }
	driveReductions(t, collectives.Sum, func(a, b T) T { return a + b }, value)
	driveReductions(t, collectives.Prod, func(a, b T) T { return a * b }, value)

	comms, ctx := local(t, 2)
	each(comms, func(c *collectives.Comm) {
		data := []T{T(complex(float64(c.Rank()), 4))}
		assert.NoError(t, collectives.AllReduce(ctx, c, data, data, collectives.Avg))
		assert.NoError(t, collectives.AllReduce(ctx, c, data, data, collectives.PreMulSum(2)))
		assert.Equal(t, []T{2 + 16i}, data)
	})
}

func TestComplexNumbersAreReduced(t *testing.T) {
	t.Run("complex64", complexReductions[complex64])
	t.Run("complex128", complexReductions[complex128])
}

func TestBoolsAreReduced(t *testing.T) {
	value := func(rank, i int) bool { return scramble(rank, i)>>9&1 == 1 }
	driveReductions(t, collectives.LogicalAnd, func(a, b bool) bool { return a && b }, value)
	driveReductions(t, collectives.LogicalOr, func(a, b bool) bool { return a || b }, value)
	driveReductions(t, collectives.LogicalXor, func(a, b bool) bool { return a != b }, value)
}

func preMulSums[T comparable](t *testing.T, from func(float32) T, to func(T) float32) {
	comms, ctx := local(t, 3)
	plain := func(rank, i int) float32 { return float32(scramble(rank, i) % 8) }
	factor := func(rank int) float32 { return float32(rank) - 0.5 }
	for _, kind := range reductions {
		sums := testCase[T]{kind, len(comms), 5001, 1, collectives.Sum,
			func(a, b T) T { return from(to(a) + to(b)) },
			func(rank, i int) T { return from(plain(rank, i)) }}
		products := sums
		products.value = func(rank, i int) T { return from(factor(rank) * plain(rank, i)) }
		for _, inPlace := range []bool{false, true, false} {
			each(comms, func(c *collectives.Comm) {
				p := sums.part(c.Rank(), inPlace)
				p.op, p.want = collectives.PreMulSum(float64(factor(c.Rank()))), products.part(c.Rank(), false).want
				p.run(ctx, t, c)
			})
		}
	}
}

func TestEachRankMultipliesByItsOwnFactor(t *testing.T) {
	preMulSums(t, mem.NewFloat16, mem.Float16.Float32)
	preMulSums(t, mem.NewBFloat16, mem.BFloat16.Float32)
	preMulSums(t, func(v float32) float32 { return v }, func(v float32) float32 { return v })
	preMulSums(t, func(v float32) float64 { return float64(v) }, func(v float64) float32 { return float32(v) })
}

func TestOperatorsRefuseOtherTypes(t *testing.T) {
	for want, c := range map[string]struct {
		op  collectives.Op
		buf mem.Buffer
	}{
		"logical or is for bools, not int":     {collectives.LogicalOr, mem.Of(make([]int, 1))},
		"use a logical one":                    {collectives.Sum, mem.Of(make([]bool, 1))},
		"max is not for complex64":             {collectives.Max, mem.Of(make([]complex64, 1))},
		"floating-point and complex numbers, ": {collectives.PreMulSum(2), mem.Of(make([]int32, 1))},
	} {
		comms, ctx := local(t, 1)
		_, err := comms[0].IAllReduce(c.buf, c.buf, c.op).Wait(ctx)
		assert.ErrorContains(t, err, want)
	}
}

func TestAMismatchNamesComplexAndBool(t *testing.T) {
	comms, ctx := local(t, 2)
	numbers, flags := mem.Of(make([]complex128, 1)), mem.Of(make([]bool, 1))
	err := collectives.WaitAll(ctx,
		comms[0].IAllReduce(numbers, numbers, collectives.Sum), comms[1].IAllReduce(flags, flags, collectives.LogicalXor))
	require.ErrorIs(t, err, collectives.ErrMismatch)
	for _, call := range []string{"complex128, sum", "bool, logical xor"} {
		assert.ErrorContains(t, err, fmt.Sprintf("%v(count 1, %s)", schedule.AllReduce, call))
	}
}
