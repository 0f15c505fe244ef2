package collectives

import (
	"context"
	"reflect"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/listing"
	"github.com/tagwire/tagwire/tl/mem"
)

var errNoWindow = fault.Newf(ErrInvalid, "the window is nil, or did not come from NewWindow")

// Put writes data to a rank's part, from offset on. When it returns, data may be used again, but
// may still be on its way. With [NoRank] it does nothing, and so do Get, Accumulate and Flush.
func (w *Window[T]) Put(ctx context.Context, rank, offset int, data []T) error {
	r, err := w.reach(ctx, "put", rank, offset, len(data))
	if r == nil {
		return err
	}
	return w.explain(r.Put(ctx, byteLen[T](offset), bytesOf(data)))
}

// IPut starts a Put, for any buffer of T in host memory. It never waits for the other rank.
func (w *Window[T]) IPut(rank, offset int, data mem.Buffer) Request {
	return w.start("put", rank, windowTransfer{offset, data, (*endpoint.Remote).IPut})
}

// Get fills buf from a rank's part, from offset on.
func (w *Window[T]) Get(ctx context.Context, rank, offset int, buf []T) error {
	r, err := w.reach(ctx, "get", rank, offset, len(buf))
	if r == nil {
		return err
	}
	return w.explain(r.Get(ctx, byteLen[T](offset), bytesOf(buf)))
}

// IGet starts a Get, for any buffer of T in host memory. It never waits for the other rank.
func (w *Window[T]) IGet(rank, offset int, buf mem.Buffer) Request {
	return w.start("get", rank, windowTransfer{offset, buf, (*endpoint.Remote).IGet})
}

// A windowTransfer is a non-blocking put, get or accumulation.
type windowTransfer struct {
	offset int // in elements
	buf    mem.Buffer
	start  startFunc
}

type startFunc func(r *endpoint.Remote, byteOffset int, buf mem.Buffer) endpoint.Request

// windowShape is that of a window's requests, whose status is zero.
var windowShape = shape{source: AnySource}

// start starts a transfer, at once if the rank's part is open.
func (w *Window[T]) start(verb string, rank int, t windowTransfer) Request {
	if t.buf == (mem.Buffer{}) { // it is empty, and suits any type
		t.buf = mem.Of[T](nil)
	}
	if err := checkElements[T](verb, t.buf); err != nil {
		return Request{request: endpoint.Completed(err)}
	}
	if r := w.opened(rank, t.offset, t.buf.Count()); r != nil {
		return Request{request: t.start(r, byteLen[T](t.offset), t.buf), comm: w.comm, shape: windowShape}
	}
	if err := w.checkRange(verb, rank, t.offset, t.buf.Count()); err != nil || rank == NoRank {
		return Request{request: endpoint.Completed(err)}
	}
	return Request{request: w.startOnceOpen(rank, t), comm: w.comm, shape: windowShape}
}

func checkElements[T any](verb string, buf mem.Buffer) error {
	switch {
	case buf.Err() != nil:
		return fault.As(ErrInvalid, buf.Err())
	case buf.Elem() != reflect.TypeFor[T]():
		return fault.Newf(ErrInvalid, "cannot %s elements of type %v in a window of %v", verb, buf.Elem(), reflect.TypeFor[T]())
	case buf.OnDevice():
		return fault.Newf(ErrInvalid, "cannot %s with a buffer on a device: windows take only host memory", verb)
	}
	return nil
}

// opened returns the Remote for n elements of a rank's part in the usual case: they are in range,
// and the part is open. Otherwise it returns nil.
func (w *Window[T]) opened(rank, offset, n int) *endpoint.Remote {
	if !w.hasRank(rank) || offset < 0 || n > w.parts[rank].len-offset {
		return nil
	}
	return w.parts[rank].remote.Load()
}

// reach returns the Remote for n elements of a rank's part, which it opens if need be. For NoRank
// it returns neither a Remote nor an error.
func (w *Window[T]) reach(ctx context.Context, verb string, rank, offset, n int) (*endpoint.Remote, error) {
	if r := w.opened(rank, offset, n); r != nil {
		return r, nil
	}
	if err := w.checkRange(verb, rank, offset, n); err != nil || rank == NoRank {
		return nil, err
	}
	r, err := w.open(ctx, rank)
	return r, w.explain(err)
}

func (w *Window[T]) checkRank(rank int) error {
	switch {
	case !w.hasRank(0):
		return errNoWindow
	case rank != NoRank && !w.hasRank(rank):
		return fault.Newf(ErrInvalid, "rank %d is out of range, for the window has ranks 0 to %d", rank, len(w.parts)-1)
	}
	return nil
}

func (w *Window[T]) checkRange(verb string, rank, offset, n int) error {
	if err := w.checkRank(rank); err != nil || rank == NoRank {
		return err
	}
	if has := w.parts[rank].len; offset < 0 || n > has-offset {
		return fault.As(ErrInvalid, fault.Newf(endpoint.ErrOutOfRange,
			"cannot %s %s at offset %d: that is out of range, for rank %d's part of the window has %d", verb, listing.Count(n, "element"), offset, rank, has))
	}
	return nil
}

// explain returns the error that the user gets for an operation's result.
func (w *Window[T]) explain(err error) error {
	if err == nil {
		return nil
	}
	return w.comm.explain(err)
}
