package collectives

import (
	"context"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// AllGatherV is [AllGather] in which rank i gives dstCounts[i] elements. Blocks lie
// in rank order with no gaps, here and in the other variable forms.
func AllGatherV[T any](ctx context.Context, c *Comm, dst []T, dstCounts []int, src []T) error {
	return c.do(ctx, &args{kind: schedule.AllGatherV, dstBuf: mem.Of(dst), dstCounts: dstCounts, srcBuf: mem.Of(src)})
}

// IAllGatherV starts an [AllGatherV].
func (c *Comm) IAllGatherV(dst mem.Buffer, dstCounts []int, src mem.Buffer) Request {
	return c.start(&args{kind: schedule.AllGatherV, dstBuf: dst, dstCounts: dstCounts, srcBuf: src})
}

// GatherV is [Gather] in which rank i gives dstCounts[i] elements.
func GatherV[T any](ctx context.Context, c *Comm, dst []T, dstCounts []int, src []T, root int) error {
	return c.do(ctx, &args{kind: schedule.GatherV, root: root, dstBuf: mem.Of(dst), dstCounts: dstCounts, srcBuf: mem.Of(src)})
}

// IGatherV starts a [GatherV].
func (c *Comm) IGatherV(dst mem.Buffer, dstCounts []int, src mem.Buffer, root int) Request {
	return c.start(&args{kind: schedule.GatherV, root: root, dstBuf: dst, dstCounts: dstCounts, srcBuf: src})
}

// ScatterV is [Scatter] in which rank i gets srcCounts[i] elements.
func ScatterV[T any](ctx context.Context, c *Comm, dst, src []T, srcCounts []int, root int) error {
	return c.do(ctx, &args{kind: schedule.ScatterV, root: root, dstBuf: mem.Of(dst), srcBuf: mem.Of(src), srcCounts: srcCounts})
}

// IScatterV starts a [ScatterV].
func (c *Comm) IScatterV(dst, src mem.Buffer, srcCounts []int, root int) Request {
	return c.start(&args{kind: schedule.ScatterV, root: root, dstBuf: dst, srcBuf: src, srcCounts: srcCounts})
}

// AllToAllV is [AllToAll] in which this rank sends srcCounts[i] elements to rank i,
// and receives dstCounts[i] from it. In place, the two lists must be equal.
func AllToAllV[T any](ctx context.Context, c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) error {
	return c.do(ctx, &args{kind: schedule.AllToAllV, dstBuf: mem.Of(dst), dstCounts: dstCounts, srcBuf: mem.Of(src), srcCounts: srcCounts})
}

// IAllToAllV starts an [AllToAllV].
func (c *Comm) IAllToAllV(dst mem.Buffer, dstCounts []int, src mem.Buffer, srcCounts []int) Request {
	return c.start(&args{kind: schedule.AllToAllV, dstBuf: dst, dstCounts: dstCounts, srcBuf: src, srcCounts: srcCounts})
}

// ReduceScatterV is [ReduceScatter] in which rank i gets counts[i] elements. All ranks give the same counts.
func ReduceScatterV[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, op Op) error {
	return c.do(ctx, &args{kind: schedule.ReduceScatterV, op: op, dstBuf: mem.Of(dst), srcBuf: mem.Of(src), srcCounts: counts})
}

// IReduceScatterV starts a [ReduceScatterV].
func (c *Comm) IReduceScatterV(dst, src mem.Buffer, counts []int, op Op) Request {
	return c.start(&args{kind: schedule.ReduceScatterV, op: op, dstBuf: dst, srcBuf: src, srcCounts: counts})
}
