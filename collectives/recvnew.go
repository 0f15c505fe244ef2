package collectives

import (
	"context"
	"errors"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/sys/arena"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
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
	message, err := c.probe(ctx, from, tag)
	if err != nil {
		return nil, Status{}, c.explain(err)
	}
	r, size := Request{comm: c, shape: shapeOf(empty, from)}, message.Len
	if size > maxUncheckedSize {
		if err := arena.CheckFits(size); err != nil {
			r.request = message.IRecv(&worker.Receive{Buffer: empty, Immediate: empty.ElemID()})
			status, err := r.discard(ctx, err)
			return nil, status, err
		}
	}
	buf := make([]T, (size+int(r.shape.elem)-1)/int(r.shape.elem))
	r.request = message.IRecv(&worker.Receive{Buffer: mem.Of(buf), Immediate: empty.ElemID()})
	status, err := r.Wait(ctx)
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

func (c *Comm) probe(ctx context.Context, from, tag int) (worker.Message, error) {
	var receive worker.Receive
	if err := c.setSelector(&receive, from, tag); err != nil {
		return worker.Message{}, err
	}
	return c.scopes.messages.Probe(ctx, receive.Selector)
}
