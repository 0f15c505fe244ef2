package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
)

// trainWithRecovery trains to the end, and recovers from each death.
func (t *trainer) trainWithRecovery(ctx context.Context) error {
	for {
		err := t.train(ctx)
		if !errors.Is(err, endpoint.ErrPeerFailed) {
			return err
		}
		size := t.comm.Size()
		shrunk, err := t.comm.Shrink(ctx)
		if err != nil {
			return err
		}
		t.moveTo(shrunk)
		t.takeReplacements(ctx)
		if shrunk.Rank() == 0 {
			fmt.Printf("going on with %d of %d ranks\n", t.comm.Size(), size)
		}
	}
}

// takeReplacements brings the job back to its full size, if the launcher starts new ranks.
// Otherwise the survivors keep the communicator that they have.
func (t *trainer) takeReplacements(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	restored, err := t.comm.Restore(ctx)
	if err == nil {
		t.moveTo(restored)
	} else if t.comm.Rank() == 0 {
		fmt.Println(err)
	}
}

func (t *trainer) moveTo(next *collectives.Comm) {
	t.comm.Abort(nil) // it has nothing to flush
	t.comm = next
}

// catchUp gives every rank the state of the lowest rank that has done the most steps. A step
// that a death cuts short may succeed on some ranks and fail on others, and a replacement has done none.
func (t *trainer) catchUp(ctx context.Context) error {
	done := make([]int, t.comm.Size())
	if err := collectives.AllGather(ctx, t.comm, done, []int{t.done}); err != nil {
		return err
	}
	leader := slices.Index(done, slices.Max(done))

	// A failed broadcast leaves its buffer undefined, so it works on a copy.
	var parts [][]float32
	for _, l := range t.network {
		parts = append(parts, l.weights, l.velocity)
	}
	state := slices.Concat(parts...)
	if err := collectives.Broadcast(ctx, t.comm, state, leader); err != nil {
		return err
	}
	for _, part := range parts {
		state = state[copy(part, state):]
	}
	t.done = done[leader]
	return nil
}

// crash kills this process, as a failing machine would.
func crash() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return self.Kill()
}
