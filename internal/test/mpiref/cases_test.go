package mpiref

import (
	"context"
	"errors"
	"slices"

	"github.com/tagwire/tagwire/collectives"
)

// This file mirrors testdata/reference.c, which explains the inputs.

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type number interface{ integer | float32 | float64 }

type operator struct {
	name string
	op   collectives.Op
}

var (
	sum         = operator{"sum", collectives.Sum}
	arithmetic  = []operator{sum, {"prod", collectives.Prod}, {"min", collectives.Min}, {"max", collectives.Max}}
	bitwise     = []operator{{"and", collectives.BitAnd}, {"or", collectives.BitOr}, {"xor", collectives.BitXor}}
	composition = operator{"compose", collectives.NewOp("compose", false, compose)}
)

func compose(dst, a, b []uint64) {
	for i := range dst {
		scale := uint32(b[i] >> 32)
		dst[i] = uint64(scale*uint32(a[i]>>32))<<32 | uint64(scale*uint32(a[i])+uint32(b[i]))
	}
}

func draw(a, b int) uint64 {
	x := seed + uint64(a)<<32 + uint64(b)
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func integers[T integer](rank, count int) []T {
	values := make([]T, count)
	for i := range values {
		values[i] = T(draw(rank, i))
	}
	return values
}

func floats[T float32 | float64](rank, count int) []T {
	values := make([]T, count)
	for i := range values {
		values[i] = T(draw(rank, i)%9) - 4
	}
	return values
}

func (h *hearing) cases(ctx context.Context) {
	all := slices.Concat(arithmetic, bitwise)
	reductions(ctx, h, integers[int8], 131, all...)
	reductions(ctx, h, integers[int16], 131, all...)
	reductions(ctx, h, integers[int32], 131, all...)
	reductions(ctx, h, integers[int64], 131, all...)
	reductions(ctx, h, integers[uint8], 131, all...)
	reductions(ctx, h, integers[uint16], 131, all...)
	reductions(ctx, h, integers[uint32], 131, all...)
	reductions(ctx, h, integers[uint64], 131, all...)
	reductions(ctx, h, floats[float32], 131, arithmetic...)
	reductions(ctx, h, floats[float64], 131, arithmetic...)
	for _, count := range []int{0, 1, 67, 20011} {
		reductions(ctx, h, integers[int32], count, sum)
		reductions(ctx, h, integers[uint64], count, composition)
		h.moves(ctx, count)
	}
	h.locations(ctx, operator{"minloc", collectives.MinLoc})
	h.locations(ctx, operator{"maxloc", collectives.MaxLoc})
	h.splits(ctx)
	h.dims()
	for _, turn := range []int{1, 6, 7} {
		h.grid(ctx, turn)
	}
}

// rootOnly returns a buffer that only the root has.
func rootOnly[T number](h *hearing, root, count int) []T {
	if h.rank != root {
		return nil
	}
	return make([]T, count)
}

func reductions[T number](ctx context.Context, h *hearing, fill func(rank, count int) []T, count int, ops ...operator) {
	c, root, src := h.comm, count%h.ranks, fill(h.rank, count*h.ranks)
	for _, o := range ops {
		dst := make([]T, count)
		compare(h, "AllReduce", o.name, count, dst, collectives.AllReduce(ctx, c, dst, src[:count], o.op))
		dst = rootOnly[T](h, root, count)
		compare(h, "Reduce", o.name, count, dst, collectives.Reduce(ctx, c, dst, src[:count], o.op, root))
		dst = make([]T, count)
		compare(h, "ReduceScatter", o.name, count, dst, collectives.ReduceScatter(ctx, c, dst, src, o.op))
		dst = make([]T, count)
		compare(h, "Scan", o.name, count, dst, collectives.Scan(ctx, c, dst, src[:count], o.op))
		dst = make([]T, count)
		err := collectives.ExScan(ctx, c, dst, src[:count], o.op)
		compare(h, "ExScan", o.name, count, dst[:min(h.rank, 1)*count], err) // MPI gives rank 0 no result
	}
}

func (h *hearing) locations(ctx context.Context, o operator) {
	const count = 1000
	c, root := h.comm, count%h.ranks
	src, dst := make([]collectives.Loc[float64], count*h.ranks), make([]collectives.Loc[float64], count)
	for i := range src {
		src[i].Value, src[i].Index = float64(draw(h.rank, i)%3)-1, int(draw(h.rank, i)>>8&0xff)
	}
	check := func(call string, hasResult bool, err error) {
		var flat []float64
		for i := 0; hasResult && i < count; i++ {
			flat = append(flat, dst[i].Value, float64(dst[i].Index))
		}
		compare(h, call, o.name, count, flat, err)
		clear(dst)
	}
	check("AllReduce", true, collectives.AllReduce(ctx, c, dst, src[:count], o.op))
	check("Reduce", h.rank == root, collectives.Reduce(ctx, c, dst, src[:count], o.op, root))
	check("ReduceScatter", true, collectives.ReduceScatter(ctx, c, dst, src, o.op))
	check("Scan", true, collectives.Scan(ctx, c, dst, src[:count], o.op))
	check("ExScan", h.rank > 0, collectives.ExScan(ctx, c, dst, src[:count], o.op))
}

func block(from, to, count int) int { return int(draw(100+from, to)%3) * count / 2 }

func total(lengths []int) (n int) {
	for _, length := range lengths {
		n += length
	}
	return n
}

func (h *hearing) moves(ctx context.Context, count int) {
	var in, out, own []int
	for r := range h.ranks {
		in, out, own = append(in, block(r, h.rank, count)), append(out, block(h.rank, r, count)), append(own, block(r, r, count))
	}
	c, src := h.comm, integers[int32](h.rank, count*h.ranks)

	dst := make([]int32, len(src))
	compare(h, "AllGather", "-", count, dst, collectives.AllGather(ctx, c, dst, src[:count]))
	dst = make([]int32, len(src))
	compare(h, "AllToAll", "-", count, dst, collectives.AllToAll(ctx, c, dst, src))
	dst = make([]int32, total(own))
	compare(h, "AllGatherV", "-", count, dst, collectives.AllGatherV(ctx, c, dst, own, src[:own[h.rank]]))
	dst = make([]int32, total(in))
	compare(h, "AllToAllV", "-", count, dst, collectives.AllToAllV(ctx, c, dst, in, src[:total(out)], out))
	var blocks [][]int32
	for r, n := range out {
		blocks = append(blocks, src[total(out[:r]):][:n])
	}
	blocks, err := collectives.AllToAllNew(ctx, c, blocks)
	compare(h, "AllToAllNew", "-", count, slices.Concat(blocks...), err)

	for root := range h.ranks {
		dst = slices.Clone(src[:count])
		compare(h, "Broadcast", root, count, dst, collectives.Broadcast(ctx, c, dst, root))
		dst = rootOnly[int32](h, root, len(src))
		compare(h, "Gather", root, count, dst, collectives.Gather(ctx, c, dst, src[:count], root))
		dst = make([]int32, count)
		compare(h, "Scatter", root, count, dst, collectives.Scatter(ctx, c, dst, src, root))
		dst = rootOnly[int32](h, root, total(in))
		compare(h, "GatherV", root, count, dst, collectives.GatherV(ctx, c, dst, in, src[:out[root]], root))
		dst = make([]int32, in[root])
		compare(h, "ScatterV", root, count, dst, collectives.ScatterV(ctx, c, dst, src[:total(out)], out, root))
	}
}

func (h *hearing) splits(ctx context.Context) {
	for turn := range 4 {
		x := draw(200+turn, h.rank)
		color := int(x >> 8 & 1)
		if x%4 == 0 {
			color = collectives.NoRank
		}
		comm, err := h.comm.Split(ctx, color, int(x>>16%3)-1)
		h.members(ctx, "Split", turn, comm, err)
	}
	comm, err := h.comm.SplitByHost(ctx)
	h.members(ctx, "SplitByHost", 0, comm, err)
	comm, err = h.comm.Dup(ctx)
	h.members(ctx, "Dup", 0, comm, err)
}

func (h *hearing) members(ctx context.Context, call string, turn int, comm *collectives.Comm, err error) {
	var members []int32
	if comm != nil {
		members = make([]int32, comm.Size())
		err = errors.Join(err, collectives.AllGather(ctx, comm, members, []int32{int32(h.rank)}), comm.Close(ctx))
	}
	compare(h, call, "-", turn, members, err)
}
