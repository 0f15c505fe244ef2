package collectives

import (
	"context"
	"errors"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/sys/arena"
	"github.com/tagwire/tagwire/tl/mem"
)

// maxUncheckedSize is the size up to which RecvNew does not ask how much memory there is.
const maxUncheckedSize = 16 << 20

// RecvNew is Recv for a message of unknown size: it returns a new slice of just
// the right length. A message that is larger than this machine's memory (or 1 TiB,
// other than on Linux) is discarded, and gives an error and its status.
func RecvNew[T any](ctx context.Context, c *Comm, from, tag int) ([]T, Status, error) {
	empty := mem.Of[T](nil)
	if empty.Err() != nil || !c.canRecv(from, tag) {
		status, err := c.recv(ctx, empty, from, tag)
		return nil, status, err
	}
	message, err := c.Probe(ctx, from, tag)
	if err != nil {
		return nil, Status{}, err
	}
	if message.Len > maxUncheckedSize {
		if err := arena.CheckFits(message.Len); err != nil {
			status, err := message.IRecv(empty).discard(ctx, err)
			return nil, status, err
		}
	}
	elem := max(empty.ElemSize(), 1)
	buf := make([]T, (message.Len+elem-1)/elem)
	status, err := message.IRecv(mem.Of(buf)).Wait(ctx)
	if err != nil {
		return nil, status, err
	}
	return buf, status, nil
}

// discard waits for a receive with no room, which lets the sender complete, and
// returns why the message was not taken.
func (r Request) discard(ctx context.Context, why error) (Status, error) {
	status, err := r.Wait(ctx)
	if !errors.Is(err, endpoint.ErrTruncated) {
		return status, errors.Join(why, err)
	}
	return status, fault.Newf(endpoint.ErrTruncated, "the message from rank %d with tag %d was discarded: %w", status.Source, status.Tag, why)
}
