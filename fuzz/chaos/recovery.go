package main

import (
	"context"
	"fmt"
	"slices"
)

// shrink replaces the communicator, and reports whether it could.
func (r *rank) shrink(ctx context.Context) bool {
	r.injector.enter(shrinking, 0)
	old := r.comm
	smaller, err := old.Shrink(ctx)
	if err != nil {
		r.fail(shrinking, err)
		r.leave()
		old.Abort(err)
		return false
	}
	members := make([]int, smaller.Size())
	for i := range members {
		members[i] = r.members[smaller.Translate(i, old)]
	}
	r.report(event{Kind: shrank, Generation: r.generation + 1, Members: members})
	if i := slices.Index(members, r.Rank); i != smaller.Rank() {
		r.violate(fmt.Errorf("it is rank %d of %v", smaller.Rank(), members))
	}
	if err := old.Close(ctx); err != nil {
		r.fail(closing, err)
	}
	r.comm, r.members, r.generation = smaller, members, r.generation+1
	return true
}

// grow tries once to bring the communicator back to its full size. Its error is no fault of the library's.
func (r *rank) grow(ctx context.Context) error {
	r.mayGrow = false
	members := slices.Clone(r.members)
	for newcomer := r.Plan.Size; len(members) < r.Plan.Size; newcomer++ {
		members = append(members, newcomer)
	}
	r.report(event{Kind: inviting, Generation: r.generation + 1, Members: members})
	r.injector.enter(growing, 0)
	old := r.comm
	grown, err := old.Grow(ctx, r.GrowID, len(members))
	if err != nil {
		r.fail(growing, err)
		return nil
	}
	r.report(event{Kind: grew, Generation: r.generation + 1, Members: members})
	if grown.Rank() != old.Rank() {
		r.violate(fmt.Errorf("it was rank %d, and Grow made it rank %d", old.Rank(), grown.Rank()))
	}
	if err := old.Close(ctx); err != nil {
		r.fail(closing, err)
	}
	r.comm, r.members, r.generation = grown, members, r.generation+1
	if err := r.service.free(ctx); err != nil {
		return err
	}
	r.service, err = serve(grown, r.Plan) // it has a worker of its own
	return err
}
