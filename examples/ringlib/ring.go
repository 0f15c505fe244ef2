package ringlib

import (
	"context"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// A Ring is one rank's place in a group. All ranks must make the same calls in the
// same order, one at a time. A call that fails cuts the ring, so that the other
// ranks fail too instead of waiting.
type Ring struct {
	worker      *worker.Worker
	rank, size  int
	left, right *endpoint.Endpoint
	// tag is the number of the call. Messages with one tag match in the order sent,
	// so the steps of a call need no numbers.
	tag uint64
}

// Join connects w to its neighbours. Every rank gives the same addresses, in rank
// order. The ring has the use of w until the caller closes that.
func Join(ctx context.Context, w *worker.Worker, rank int, addresses []worker.Address) (*Ring, error) {
	size := len(addresses)
	if rank < 0 || rank >= size || addresses[rank].Peer() != w.Address().Peer() {
		return nil, fmt.Errorf("ringlib: this worker is not rank %d of the %d addresses", rank, size)
	}
	r := &Ring{worker: w, rank: rank, size: size}
	// Two workers that dial each other get one connection between them.
	var err error
	if r.left, err = w.Connect(ctx, addresses[r.before(1)]); err != nil {
		return nil, fmt.Errorf("ringlib: connecting to the left: %w", err)
	}
	if r.right, err = w.Connect(ctx, addresses[r.before(-1)]); err != nil {
		return nil, fmt.Errorf("ringlib: connecting to the right: %w", err)
	}
	return r, nil
}

// before returns the rank that is some places to the left of this one.
func (r *Ring) before(places int) int {
	return ((r.rank-places)%r.size + r.size) % r.size
}

// call runs one collective under a new tag.
func (r *Ring) call(name string, steps func() error) error {
	r.tag++
	if err := steps(); err != nil {
		r.left.Abort()
		r.right.Abort()
		return fmt.Errorf("ringlib: %s on rank %d: %w", name, r.rank, err)
	}
	return nil
}

// send starts a send to the right.
func (r *Ring) send(data []float64) endpoint.Request {
	return r.right.ISendBuffer(r.tag, mem.Of(data))
}

// receive fills buf from the left. As it names its peer, it fails if that peer does.
func (r *Ring) receive(ctx context.Context, buf []float64) error {
	want := mem.Of(buf)
	status, err := r.worker.IRecvBuffer(want, tagmatch.Tag(r.tag).From(r.left.Peer())).Wait(ctx)
	if err == nil && status.Len != want.Len() {
		return fmt.Errorf("rank %d sent %d bytes, not %d", r.before(1), status.Len, want.Len())
	}
	return err
}

// shift sends and receives at once. A long send waits for its receive, so if every
// rank finished sending first, none would.
func (r *Ring) shift(ctx context.Context, out, in []float64) error {
	sent := r.send(out)
	if err := r.receive(ctx, in); err != nil {
		sent.Cancel()
		_, _ = sent.Wait(ctx) // only now is out the caller's again
		return err
	}
	_, err := sent.Wait(ctx)
	return err
}
