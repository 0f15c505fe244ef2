package collectives

import (
	"context"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// AllGatherV is [AllGather] in which rank i gives dstCounts[i] elements. Blocks lie
// in rank order with no gaps, here and in the other variable forms.
func AllGatherV[T any](ctx context.Context, c *Comm, dst []T, dstCounts []int, src []T) error {
	a := allGatherV(mem.Of(dst), dstCounts, mem.Of(src))
	return c.do(ctx, &a)
}

// IAllGatherV starts an [AllGatherV].
func (c *Comm) IAllGatherV(dst mem.Buffer, dstCounts []int, src mem.Buffer) Request {
	a := allGatherV(dst, dstCounts, src)
	return c.start(&a)
}

func allGatherV(dst mem.Buffer, dstCounts []int, src mem.Buffer) args {
	return args{planKey: planKey{kind: schedule.AllGatherV}, dstBuf: dst, dstCounts: dstCounts, srcBuf: src}
}

// GatherV is [Gather] in which rank i gives dstCounts[i] elements.
func GatherV[T any](ctx context.Context, c *Comm, dst []T, dstCounts []int, src []T, root int) error {
	a := gatherV(mem.Of(dst), dstCounts, mem.Of(src), root)
	return c.do(ctx, &a)
}

// IGatherV starts a [GatherV].
func (c *Comm) IGatherV(dst mem.Buffer, dstCounts []int, src mem.Buffer, root int) Request {
	a := gatherV(dst, dstCounts, src, root)
	return c.start(&a)
}

func gatherV(dst mem.Buffer, dstCounts []int, src mem.Buffer, root int) args {
	return args{planKey: planKey{kind: schedule.GatherV, root: root}, dstBuf: dst, dstCounts: dstCounts, srcBuf: src}
}

// ScatterV is [Scatter] in which rank i gets srcCounts[i] elements.
func ScatterV[T any](ctx context.Context, c *Comm, dst, src []T, srcCounts []int, root int) error {
	a := scatterV(mem.Of(dst), mem.Of(src), srcCounts, root)
	return c.do(ctx, &a)
}

// IScatterV starts a [ScatterV].
func (c *Comm) IScatterV(dst, src mem.Buffer, srcCounts []int, root int) Request {
	a := scatterV(dst, src, srcCounts, root)
	return c.start(&a)
}

func scatterV(dst, src mem.Buffer, srcCounts []int, root int) args {
	return args{planKey: planKey{kind: schedule.ScatterV, root: root}, dstBuf: dst, srcBuf: src, srcCounts: srcCounts}
}

// AllToAllV is [AllToAll] in which this rank sends srcCounts[i] elements to rank i,
// and receives dstCounts[i] from it. In place, the two lists must be equal.
func AllToAllV[T any](ctx context.Context, c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) error {
	a := allToAllV(mem.Of(dst), dstCounts, mem.Of(src), srcCounts)
	return c.do(ctx, &a)
}

// IAllToAllV starts an [AllToAllV].
func (c *Comm) IAllToAllV(dst mem.Buffer, dstCounts []int, src mem.Buffer, srcCounts []int) Request {
	a := allToAllV(dst, dstCounts, src, srcCounts)
	return c.start(&a)
}

func allToAllV(dst mem.Buffer, dstCounts []int, src mem.Buffer, srcCounts []int) args {
	return args{planKey: planKey{kind: schedule.AllToAllV}, dstBuf: dst, dstCounts: dstCounts, srcBuf: src, srcCounts: srcCounts}
}
