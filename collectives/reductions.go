package collectives

import (
	"context"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// AllReduce combines every rank's src, element by element, into every rank's dst.
// All ranks get the same bits.
func AllReduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	return c.do(ctx, &args{kind: schedule.AllReduce, op: op, dstBuf: mem.Of(dst), srcBuf: mem.Of(src)})
}

// IAllReduce starts an [AllReduce].
func (c *Comm) IAllReduce(dst, src mem.Buffer, op Op) Request {
	return c.start(&args{kind: schedule.AllReduce, op: op, dstBuf: dst, srcBuf: src})
}

// Reduce is [AllReduce] into the root's dst alone.
func Reduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op, root int) error {
	return c.do(ctx, &args{kind: schedule.Reduce, op: op, root: root, dstBuf: mem.Of(dst), srcBuf: mem.Of(src)})
}

// IReduce starts a [Reduce].
func (c *Comm) IReduce(dst, src mem.Buffer, op Op, root int) Request {
	return c.start(&args{kind: schedule.Reduce, op: op, root: root, dstBuf: dst, srcBuf: src})
}

// ReduceScatter combines every rank's src, which has a block of len(dst) elements
// for each rank, and gives each rank its block of the result.
func ReduceScatter[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	return c.do(ctx, &args{kind: schedule.ReduceScatter, op: op, dstBuf: mem.Of(dst), srcBuf: mem.Of(src)})
}

// IReduceScatter starts a [ReduceScatter].
func (c *Comm) IReduceScatter(dst, src mem.Buffer, op Op) Request {
	return c.start(&args{kind: schedule.ReduceScatter, op: op, dstBuf: dst, srcBuf: src})
}

// Scan combines the src of ranks 0 to this one, in that order, into dst.
func Scan[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	return c.do(ctx, &args{kind: schedule.Scan, op: op, dstBuf: mem.Of(dst), srcBuf: mem.Of(src)})
}

// IScan starts a [Scan].
func (c *Comm) IScan(dst, src mem.Buffer, op Op) Request {
	return c.start(&args{kind: schedule.Scan, op: op, dstBuf: dst, srcBuf: src})
}

// ExScan is an exclusive [Scan]: it combines the src of the ranks before this one. Each rank gets
// the bits that Scan would give the one before it. Rank 0's dst is left as it was.
func ExScan[T any](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	return c.do(ctx, &args{kind: schedule.ExScan, op: op, dstBuf: mem.Of(dst), srcBuf: mem.Of(src)})
}

// IExScan starts an [ExScan].
func (c *Comm) IExScan(dst, src mem.Buffer, op Op) Request {
	return c.start(&args{kind: schedule.ExScan, op: op, dstBuf: dst, srcBuf: src})
}
