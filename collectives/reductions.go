package collectives

import (
	"context"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// AllReduce combines every rank's src, element by element, into every rank's dst.
// All ranks get the same bits.
func AllReduce[T Number](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	a := allReduce(mem.Of(dst), mem.Of(src), op)
	return c.do(ctx, &a)
}

// IAllReduce starts an [AllReduce].
func (c *Comm) IAllReduce(dst, src mem.Buffer, op Op) Request {
	a := allReduce(dst, src, op)
	return c.start(&a)
}

func allReduce(dst, src mem.Buffer, op Op) args {
	return args{planKey: planKey{kind: schedule.AllReduce, op: op}, dstBuf: dst, srcBuf: src}
}

// Reduce is [AllReduce] into the root's dst alone.
func Reduce[T Number](ctx context.Context, c *Comm, dst, src []T, op Op, root int) error {
	a := reduceTo(mem.Of(dst), mem.Of(src), op, root)
	return c.do(ctx, &a)
}

// IReduce starts a [Reduce].
func (c *Comm) IReduce(dst, src mem.Buffer, op Op, root int) Request {
	a := reduceTo(dst, src, op, root)
	return c.start(&a)
}

func reduceTo(dst, src mem.Buffer, op Op, root int) args {
	return args{planKey: planKey{kind: schedule.Reduce, op: op, root: root}, dstBuf: dst, srcBuf: src}
}

// ReduceScatter combines every rank's src, which has a block of len(dst) elements
// for each rank, and gives each rank its block of the result.
func ReduceScatter[T Number](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	a := reduceScatter(mem.Of(dst), mem.Of(src), op)
	return c.do(ctx, &a)
}

// IReduceScatter starts a [ReduceScatter].
func (c *Comm) IReduceScatter(dst, src mem.Buffer, op Op) Request {
	a := reduceScatter(dst, src, op)
	return c.start(&a)
}

func reduceScatter(dst, src mem.Buffer, op Op) args {
	return args{planKey: planKey{kind: schedule.ReduceScatter, op: op}, dstBuf: dst, srcBuf: src}
}

// Scan combines the src of ranks 0 to this one, in that order, into dst.
func Scan[T Number](ctx context.Context, c *Comm, dst, src []T, op Op) error {
	a := scan(mem.Of(dst), mem.Of(src), op)
	return c.do(ctx, &a)
}

// IScan starts a [Scan].
func (c *Comm) IScan(dst, src mem.Buffer, op Op) Request {
	a := scan(dst, src, op)
	return c.start(&a)
}

func scan(dst, src mem.Buffer, op Op) args {
	return args{planKey: planKey{kind: schedule.Scan, op: op}, dstBuf: dst, srcBuf: src}
}
