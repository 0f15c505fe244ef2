package collectives_test

import (
	"cmp"
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// An affine is the function mx+c, and how many were composed to make it. It has 12 bytes.
type affine struct{ m, c, depth uint32 }

func affines(kind schedule.Kind, size, count int) testCase[affine] {
	fold := func(f, g affine) affine { return affine{f.m * g.m, g.m*f.c + g.c, f.depth + g.depth} }
	return testCase[affine]{kind, size, count, 1, elementwise("compose", false, fold), fold, func(rank, i int) affine {
		return affine{uint32(scramble(rank, i)>>20) | 1, uint32(scramble(rank, i)), 1}
	}}
}

// keyed returns a testCase whose operator keeps the lesser of two strings of bytes, so any
// cut within one gives a wrong result.
func keyed[T comparable](kind schedule.Kind, size, count int, bytesOf func(*T) []byte) testCase[T] {
	fold := func(a, b T) T {
		if slices.Compare(bytesOf(&a), bytesOf(&b)) < 0 {
			return a
		}
		return b
	}
	return testCase[T]{kind, size, count, 1, elementwise("least", true, fold), fold, func(rank, i int) (v T) {
		b := bytesOf(&v)
		for j := range b {
			b[j] = byte(scramble(rank, i*7+j) >> 24)
		}
		return v
	}}
}

// locs returns a testCase of MinLoc if sign is 1, and of MaxLoc if it is -1. Values often tie.
func locs[T int8 | uint32 | float32 | float64](kind schedule.Kind, size, count, sign int) testCase[collectives.Loc[T]] {
	type loc = collectives.Loc[T]
	op := map[int]collectives.Op{1: collectives.MinLoc, -1: collectives.MaxLoc}[sign]
	fold := func(a, b loc) loc {
		if cmp.Or(sign*cmp.Compare(a.Value, b.Value), cmp.Compare(a.Index, b.Index)) < 0 {
			return a
		}
		return b
	}
	return testCase[loc]{kind, size, count, 1, op, fold, func(rank, i int) loc {
		return loc{Value: T(scramble(rank, i)>>20%3) - 1, Index: int(scramble(rank, i)>>30%100) - 50}
	}}
}

// everyReduction calls f for each reduction with each of its algorithms.
func everyReduction(t *testing.T, comms []*collectives.Comm, f func(schedule.Kind)) {
	t.Helper()
	everyMethod(t, comms, func(kind schedule.Kind, _ schedule.Algorithm) {
		if slices.Contains(reductions, kind) {
			f(kind)
		}
	})
}

func TestStructsAreNeverSplit(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		for _, piece := range []string{"64", "auto"} {
			comms, ctx := local(t, 3, collectives.WithLanes(lane), collectives.WithSetting("TAGWIRE_SPIN", "0"),
				collectives.WithSetting("TAGWIRE_EAGER_LIMIT", "0"), collectives.WithSetting("TAGWIRE_PIECE_SIZE", piece))
			everyReduction(t, comms, func(kind schedule.Kind) {
				affines(kind, 3, 101).drive(ctx, t, comms, someRanks)
				locs[float64](kind, 3, 101, 1).drive(ctx, t, comms, someRanks)
				keyed(kind, 3, 101, func(v *[3]byte) []byte { return v[:] }).drive(ctx, t, comms, someRanks)
				keyed(kind, 3, 7, func(v *[201]byte) []byte { return v[:] }).drive(ctx, t, comms, someRanks)
			})
		}
	})
}

// These are longer than a ring, than one read of a peer's memory and than one turn of local work.
func TestLongStructsAndLongBuffersAreNeverSplit(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 2, func(r rank) {
			for _, algorithm := range []string{"recursive-doubling", "ring", "mesh"} {
				require.NoError(r, r.SetAlgorithm(algorithm))
				runOnHeapAndShared(r, affines(schedule.AllReduce, 2, 100_001))
				runOnHeapAndShared(r, keyed(schedule.AllReduce, 2, 3, func(v *[300_001]byte) []byte { return v[:] }))
			}
		})
	})
}

func runOnHeapAndShared[T comparable](r rank, tr testCase[T]) {
	tr.part(r.Rank(), r.Rank() == 0).run(r.ctx, r, r.Comm)
	var shared [][]T
	tr.partIn(func(n int) []T {
		s, err := mem.Alloc[T](n)
		require.NoError(r, err)
		shared = append(shared, s)
		return s
	}, r.Rank(), r.Rank() == 1).run(r.ctx, r, r.Comm)
	for _, s := range shared {
		assert.NoError(r, mem.Free(s))
	}
}

func TestMinLocAndMaxLoc(t *testing.T) {
	comms, ctx := local(t, 5)
	everyReduction(t, comms, func(kind schedule.Kind) {
		for _, sign := range []int{1, -1} {
			locs[int8](kind, 5, 33, sign).drive(ctx, t, comms, someRanks)
			locs[uint32](kind, 5, 33, sign).drive(ctx, t, comms, someRanks)
			locs[float32](kind, 5, 33, sign).drive(ctx, t, comms, someRanks)
		}
	})
}

func checkSpecialLocs[T collectives.Number](ctx context.Context, t *testing.T, comms []*collectives.Comm, from func(float32) T, to func(T) float32) {
	t.Helper()
	nan, inf, minusZero := float32(math.NaN()), float32(math.Inf(1)), float32(math.Copysign(0, -1))
	for _, c := range []struct {
		values          [3]float32
		least, greatest int
	}{
		{[3]float32{-inf, nan, inf}, 1, 1},
		{[3]float32{1, nan, nan}, 1, 1},
		{[3]float32{0, minusZero, 0}, 0, 0},
		{[3]float32{minusZero, 0, 0}, 0, 0},
		{[3]float32{-1, inf, -2}, 2, 1},
	} {
		each(comms, func(comm *collectives.Comm) {
			for i, op := range []collectives.Op{collectives.MinLoc, collectives.MaxLoc} {
				buf := []collectives.Loc[T]{{Value: from(c.values[comm.Rank()]), Index: comm.Rank()}}
				assert.NoError(t, collectives.AllReduce(ctx, comm, buf, buf, op))
				want := []int{c.least, c.greatest}[i]
				assert.Equal(t, want, buf[0].Index, "%v of %v", op, c.values)
				assert.Equal(t, math.Float32bits(to(from(c.values[want]))), math.Float32bits(to(buf[0].Value)), "%v of %v", op, c.values)
			}
		})
	}
}

func TestMinLocAndMaxLocOfNaNsAndZeros(t *testing.T) {
	comms, ctx := local(t, 3)
	checkSpecialLocs(ctx, t, comms, func(f float32) celsius { return celsius(f) }, func(f celsius) float32 { return float32(f) })
	checkSpecialLocs(ctx, t, comms, mem.NewFloat16, mem.Float16.Float32)
	checkSpecialLocs(ctx, t, comms, mem.NewBFloat16, mem.BFloat16.Float32)
}

func TestPairsLaidOutAsNumbersStayTogether(t *testing.T) {
	minLoc := collectives.NewOp("minloc", true, func(dst, a, b []float64) {
		for i := 0; i+1 < len(dst); i += 2 {
			if a[i] < b[i] || a[i] == b[i] && a[i+1] < b[i+1] {
				copy(dst[i:i+2], a[i:])
			} else {
				copy(dst[i:i+2], b[i:])
			}
		}
	})
	flatten := func(pairs []collectives.Loc[float64]) (flat []float64) {
		for _, p := range pairs {
			flat = append(flat, p.Value, float64(p.Index))
		}
		return flat
	}
	everyLane(t, func(t *testing.T, lane string) {
		comms, ctx := local(t, 3, collectives.WithLanes(lane), collectives.WithSetting("TAGWIRE_SPIN", "0"),
			collectives.WithSetting("TAGWIRE_EAGER_LIMIT", "0"), collectives.WithSetting("TAGWIRE_PIECE_SIZE", "1000"))
		everyReduction(t, comms, func(kind schedule.Kind) {
			each(comms, func(c *collectives.Comm) {
				pairs := locs[float64](kind, 3, 1000, 1).part(c.Rank(), false)
				p := part[float64]{testCase: testCase[float64]{kind: kind, root: 1, op: minLoc},
					dst: flatten(pairs.dst), src: flatten(pairs.src), want: flatten(pairs.want)}
				for _, n := range pairs.srcCounts {
					p.srcCounts = append(p.srcCounts, 2*n)
				}
				p.run(ctx, t, c)
			})
		})
	})
}

func TestOperatorsOnStructsAreComparedByName(t *testing.T) {
	comms, ctx := local(t, 2)
	each(comms, func(c *collectives.Comm) {
		op := elementwise([]string{"first", "other"}[c.Rank()], true, func(a, _ affine) affine { return a })
		buf := make([]affine, 1)
		err := collectives.AllReduce(ctx, c, buf, buf, op)
		assert.ErrorIs(t, err, collectives.ErrMismatch)
		assert.ErrorContains(t, err, "a 12-byte type and a user's commutative operator whose names hash to")
	})
}
