package collectives

import (
	"context"
	"errors"

	"github.com/tagwire/tagwire/internal/arena"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/tl/mem"
)

// surelyFits is the size up to which RecvNew does not ask how much memory there is.
const surelyFits = 16 << 20

// RecvNew is Recv for a message of unknown size: it returns a new slice of just
// the right length. A message that is larger than this machine's memory (or 1 TiB,
// other than on Linux) is discarded, and gives an error and its status.
func RecvNew[T any](ctx context.Context, c *Comm, from, tag int) ([]T, Status, error) {
	empty := mem.Of[T](nil)
	if empty.Err() != nil || !c.canRecv(from, tag) {
		status, err := c.recv(ctx, empty, from, tag)
		return nil, status, err
	}
	claim, size, err := c.probe(ctx, from, tag)
	if err != nil {
		return nil, Status{}, c.explain(err)
	}
	r := Request{comm: c, shape: shapeOf(empty, from)}
	if size > surelyFits {
		if err := arena.CheckFits(size); err != nil {
			r.handle = claim.IRecv(empty)
			status, err := r.discard(ctx, err)
			return nil, status, err
		}
	}
	buf := make([]T, (size+int(r.shape.elem)-1)/int(r.shape.elem))
	r.handle = claim.IRecv(mem.Of(buf))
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
	if !errors.Is(err, fault.ErrTruncated) {
		return status, errors.Join(why, err)
	}
	return status, fault.Newf(fault.ErrTruncated, "the message from rank %d with tag %d was discarded: %w", status.Source, status.Tag, why)
}

func (c *Comm) probe(ctx context.Context, from, tag int) (claim peer.Claim, size int, err error) {
	c.hub.Lock()
	defer c.hub.Unlock()
	if c.refusal != nil {
		return claim, 0, c.refusal
	}
	probe := c.hub.StartProbe(c.selector(from, tag))
	if from == AnySource {
		c.postedAnySource()
	} else {
		c.postedNamed(from)
	}
	claim, status, err := probe.Wait(ctx)
	return claim, status.Len, err
}
