package ringlib

import (
	"context"
	"fmt"

	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// Broadcast gives every rank the root's values, which each hands to the next.
func (r *Ring) Broadcast(ctx context.Context, values []float64, root int) error {
	r.tag++
	if err := r.broadcast(ctx, mem.Of(values), root); err != nil {
		return r.fail("Broadcast", err)
	}
	return nil
}

func (r *Ring) broadcast(ctx context.Context, buf mem.Buffer, root int) error {
	if root < 0 || root >= r.size {
		return fmt.Errorf("root %d is not one of %d ranks", root, r.size)
	}
	if r.rank != root {
		status, err := r.scope.Recv(ctx, &worker.Receive{Selector: r.fromLeft(), Buffer: buf})
		if err != nil {
			return err
		}
		if status.Len != buf.Len() {
			return r.wrongLength(status.Len, buf.Len())
		}
	}
	if r.before(-1) == root {
		return nil
	}
	return r.scope.Send(ctx, &worker.Send{To: r.right, Tag: r.tag, Buffer: buf})
}
