package endpoint

import (
	"context"

	"github.com/tagwire/tagwire/internal/handle"
	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/tl/mem"
)

// A Remote is a region of a peer's memory that has been opened. The peer's program takes no
// part in what is done to it. Offsets are in bytes, and buffers must be in host memory.
//
// An operation sees the effects of those on the same Remote that had completed when it began.
// Operations that overlap in time have no order. Others, the owner included, are sure to see a put
// only after [Remote.Flush], or once they have seen the counter of a later [Remote.PutSignal].
//
// An access that is out of range or writes to a read-only region fails, and touches nothing. So
// does any access once the owner has closed the region, though a put may then return nil and leave
// the error to Flush. An operation that is cancelled may have taken effect, wholly or in part.
type Remote struct {
	handle handle.Remote
	key    Key
}

// Open opens a region of the peer. It fails with [ErrNoRegion] if the key is not that of a region
// which the peer has open. The Remote lasts until its Close, or until the endpoint ends.
func (e *Endpoint) Open(ctx context.Context, key Key) (*Remote, error) {
	r, err := e.handle.Session.Open(ctx, key.key)
	if err != nil {
		return nil, err
	}
	return &Remote{r, key}, nil
}

// Len returns the region's length in bytes.
func (r *Remote) Len() int { return r.key.Len() }

// Put writes data at offset. When it returns, data may be used again, but the bytes may still
// be on their way.
func (r *Remote) Put(ctx context.Context, offset int, data []byte) error {
	return r.handle.Put(ctx, offset, mem.Of(data), rma.Write)
}

// IPut starts a Put, for any kind of buffer. It never waits for the peer.
func (r *Remote) IPut(offset int, data mem.Buffer) Request {
	return Request{r.handle.Start(offset, data, rma.Write)}
}

// PutSignal is Put, and then adds 1 atomically to the uint64 at signalOffset. Whoever sees that
// also sees the data. The owner can wait for it with its region's Wait.
func (r *Remote) PutSignal(ctx context.Context, offset int, data []byte, signalOffset int) error {
	return r.handle.PutSignal(ctx, offset, data, signalOffset)
}

// Get fills buf with the bytes at offset.
func (r *Remote) Get(ctx context.Context, offset int, buf []byte) error {
	return r.handle.Get(ctx, offset, mem.Of(buf))
}

// IGet starts a Get, for any kind of buffer. It never waits for the peer.
func (r *Remote) IGet(offset int, buf mem.Buffer) Request {
	return Request{r.handle.Start(offset, buf, rma.Read)}
}

// Flush returns once the operations that were started before it have taken effect. It fails if
// the region or the connection ended before some put had.
func (r *Remote) Flush(ctx context.Context) error { return r.handle.Flush(ctx) }

// Close flushes, and releases the Remote whatever the result. Later calls do nothing.
func (r *Remote) Close(ctx context.Context) error { return r.handle.Close(ctx) }
