package collectives

import (
	"context"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// Barrier returns when every rank has called it.
func (c *Comm) Barrier(ctx context.Context) error {
	return c.do(ctx, &args{planKey: planKey{kind: schedule.Barrier}})
}

// IBarrier starts a [Comm.Barrier].
func (c *Comm) IBarrier() Request { return c.start(&args{planKey: planKey{kind: schedule.Barrier}}) }

// Broadcast copies the root's buf to every other rank's.
func Broadcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	a := broadcast(mem.Of(buf), root)
	return c.do(ctx, &a)
}

// IBroadcast starts a [Broadcast].
func (c *Comm) IBroadcast(buf mem.Buffer, root int) Request {
	a := broadcast(buf, root)
	return c.start(&a)
}

func broadcast(buf mem.Buffer, root int) args {
	return args{planKey: planKey{kind: schedule.Broadcast, root: root}, dstBuf: buf}
}

// AllGather puts every rank's src, in rank order, into every rank's dst.
func AllGather[T any](ctx context.Context, c *Comm, dst, src []T) error {
	a := allGather(mem.Of(dst), mem.Of(src))
	return c.do(ctx, &a)
}

// IAllGather starts an [AllGather].
func (c *Comm) IAllGather(dst, src mem.Buffer) Request {
	a := allGather(dst, src)
	return c.start(&a)
}

func allGather(dst, src mem.Buffer) args {
	return args{planKey: planKey{kind: schedule.AllGather}, dstBuf: dst, srcBuf: src}
}

// Gather is [AllGather] into the root's dst alone.
func Gather[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	a := gather(mem.Of(dst), mem.Of(src), root)
	return c.do(ctx, &a)
}

// IGather starts a [Gather].
func (c *Comm) IGather(dst, src mem.Buffer, root int) Request {
	a := gather(dst, src, root)
	return c.start(&a)
}

func gather(dst, src mem.Buffer, root int) args {
	return args{planKey: planKey{kind: schedule.Gather, root: root}, dstBuf: dst, srcBuf: src}
}

// Scatter gives each rank its block of the root's src, which has len(dst) elements
// for each.
func Scatter[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	a := scatter(mem.Of(dst), mem.Of(src), root)
	return c.do(ctx, &a)
}

// IScatter starts a [Scatter].
func (c *Comm) IScatter(dst, src mem.Buffer, root int) Request {
	a := scatter(dst, src, root)
	return c.start(&a)
}

func scatter(dst, src mem.Buffer, root int) args {
	return args{planKey: planKey{kind: schedule.Scatter, root: root}, dstBuf: dst, srcBuf: src}
}

// AllToAll cuts src and dst into a block for each rank, and sends block j of rank
// i's src to block i of rank j's dst.
func AllToAll[T any](ctx context.Context, c *Comm, dst, src []T) error {
	a := allToAll(mem.Of(dst), mem.Of(src))
	return c.do(ctx, &a)
}

// IAllToAll starts an [AllToAll].
func (c *Comm) IAllToAll(dst, src mem.Buffer) Request {
	a := allToAll(dst, src)
	return c.start(&a)
}

func allToAll(dst, src mem.Buffer) args {
	return args{planKey: planKey{kind: schedule.AllToAll}, dstBuf: dst, srcBuf: src}
}
