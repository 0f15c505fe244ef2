package ringlib

import (
	"context"
	"fmt"
)

// AllReduce replaces values with their sums over all ranks. It takes 2(n-1) steps
// among n ranks, each of which moves an nth of the data.
func (r *Ring) AllReduce(ctx context.Context, values []float64) error {
	block := func(i int) []float64 { return values[i*len(values)/r.size : (i+1)*len(values)/r.size] }
	scratch := make([]float64, len(values)/r.size+1)
	return r.call("AllReduce", func() error {
		// Each block goes once around, and every rank adds to it.
		for step := range r.size - 1 {
			sums := block(r.before(step + 1))
			if err := r.shift(ctx, block(r.before(step)), scratch[:len(sums)]); err != nil {
				return err
			}
			for i := range sums {
				sums[i] += scratch[i]
			}
		}
		// Each rank now has one finished block, which goes around again.
		for step := range r.size - 1 {
			if err := r.shift(ctx, block(r.before(step-1)), block(r.before(step))); err != nil {
				return err
			}
		}
		return nil
	})
}

// Broadcast gives every rank the root's values, which each hands to the next.
func (r *Ring) Broadcast(ctx context.Context, values []float64, root int) error {
	return r.call("Broadcast", func() error {
		if root < 0 || root >= r.size {
			return fmt.Errorf("root %d is not one of %d ranks", root, r.size)
		}
		if r.rank != root {
			if err := r.receive(ctx, values); err != nil {
				return err
			}
		}
		if r.before(-1) == root {
			return nil
		}
		_, err := r.send(values).Wait(ctx)
		return err
	})
}
