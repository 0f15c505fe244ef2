package collectives

import (
	"context"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// Barrier returns when every rank has called it.
func (c *Comm) Barrier(ctx context.Context) error {
	return c.do(ctx, &args{kind: schedule.Barrier})
}

// IBarrier starts a [Comm.Barrier].
func (c *Comm) IBarrier() Request { return c.start(&args{kind: schedule.Barrier}) }

// Broadcast copies the root's buf to every other rank's.
func Broadcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	return c.do(ctx, &args{kind: schedule.Broadcast, root: root, dstBuf: mem.Of(buf)})
}

// IBroadcast starts a [Broadcast].
func (c *Comm) IBroadcast(buf mem.Buffer, root int) Request {
	return c.start(&args{kind: schedule.Broadcast, root: root, dstBuf: buf})
}

// AllGather puts every rank's src, in rank order, into every rank's dst.
func AllGather[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return c.do(ctx, &args{kind: schedule.AllGather, dstBuf: mem.Of(dst), srcBuf: mem.Of(src)})
}

// IAllGather starts an [AllGather].
func (c *Comm) IAllGather(dst, src mem.Buffer) Request {
	return c.start(&args{kind: schedule.AllGather, dstBuf: dst, srcBuf: src})
}

// Gather is [AllGather] into the root's dst alone.
func Gather[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	return c.do(ctx, &args{kind: schedule.Gather, root: root, dstBuf: mem.Of(dst), srcBuf: mem.Of(src)})
}

// IGather starts a [Gather].
func (c *Comm) IGather(dst, src mem.Buffer, root int) Request {
	return c.start(&args{kind: schedule.Gather, root: root, dstBuf: dst, srcBuf: src})
}

// Scatter gives each rank its block of the root's src, which has len(dst) elements
// for each.
func Scatter[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	return c.do(ctx, &args{kind: schedule.Scatter, root: root, dstBuf: mem.Of(dst), srcBuf: mem.Of(src)})
}

// IScatter starts a [Scatter].
func (c *Comm) IScatter(dst, src mem.Buffer, root int) Request {
	return c.start(&args{kind: schedule.Scatter, root: root, dstBuf: dst, srcBuf: src})
}

// AllToAll cuts src and dst into a block for each rank, and sends block j of rank
// i's src to block i of rank j's dst.
func AllToAll[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return c.do(ctx, &args{kind: schedule.AllToAll, dstBuf: mem.Of(dst), srcBuf: mem.Of(src)})
}

// IAllToAll starts an [AllToAll].
func (c *Comm) IAllToAll(dst, src mem.Buffer) Request {
	return c.start(&args{kind: schedule.AllToAll, dstBuf: dst, srcBuf: src})
}
