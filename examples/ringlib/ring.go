package ringlib

import (
	"context"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// scopeID keeps the ring's messages apart from the worker's others. It spells "ring".
const scopeID = 0x72696e67

// A Ring is one rank's place in a group. All ranks must make the same calls in the
// same order, one at a time. A call that fails aborts its endpoints, so that the other
// ranks fail too instead of waiting.
type Ring struct {
	scope       *worker.Scope
	rank, size  int
	left, right *endpoint.Endpoint
	// tag is the number of the call. Messages with one tag match in the order sent,
	// so the steps of a call need no numbers.
	tag       uint64
	allReduce *allReduce
}

// Join connects w to its neighbours. Every rank gives the same addresses, in rank
// order. The ring lasts until the caller closes w.
func Join(ctx context.Context, w *worker.Worker, rank int, addresses []worker.Address) (*Ring, error) {
	size := len(addresses)
	if rank < 0 || rank >= size || addresses[rank].Peer() != w.Address().Peer() {
		return nil, fmt.Errorf("ringlib: this worker is not rank %d of the %d addresses", rank, size)
	}
	r := &Ring{scope: w.Scope(scopeID), rank: rank, size: size}
	r.allReduce = newAllReduce(r)
	// Two workers that dial each other get one connection between them.
	var err error
	r.left, err = w.Connect(ctx, addresses[r.before(1)])
	if err != nil {
		return nil, fmt.Errorf("ringlib: connecting to the left: %w", err)
	}
	r.right, err = w.Connect(ctx, addresses[r.before(-1)])
	if err != nil {
		return nil, fmt.Errorf("ringlib: connecting to the right: %w", err)
	}
	return r, nil
}

// before returns the rank that is some places to the left of this one.
func (r *Ring) before(places int) int {
	return ((r.rank-places)%r.size + r.size) % r.size
}

// fromLeft selects the current call's messages. Since it names the peer, a receive with it
// fails if that peer does.
func (r *Ring) fromLeft() tagmatch.Selector { return tagmatch.Tag(r.tag).From(r.left.Peer()) }

func (r *Ring) wrongLength(got, want int) error {
	return fmt.Errorf("rank %d sent %d bytes, not %d", r.before(1), got, want)
}

// fail aborts both endpoints, which ends the pending sends and receives here and at the
// neighbours. It returns the error for the call.
func (r *Ring) fail(call string, err error) error {
	r.left.Abort()
	r.right.Abort()
	return fmt.Errorf("ringlib: %s on rank %d: %w", call, r.rank, err)
}
