package collectives

import (
	"cmp"
	"context"
	"fmt"
	"runtime/trace"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/schedule"
)

// Flush returns once the operations that this rank had started on a rank's part have completed
// and taken effect. It fails if a put or an accumulation was lost on its way. A request's own
// error is given by its Wait.
func (w *Window[T]) Flush(ctx context.Context, rank int) error {
	if err := w.checkRank(rank); err != nil || rank == NoRank {
		return err
	}
	return w.explain(w.flush(ctx, rank))
}

func (w *Window[T]) flush(ctx context.Context, rank int) error {
	p := &w.parts[rank]
	if p.deferred.Load() > 0 && !w.awaitDeferred(ctx, rank) {
		return fmt.Errorf("flushing: the first operations on rank %d's part of the window have not completed: %w", rank, fault.Ended(ctx))
	}
	if r := p.remote.Load(); r != nil {
		return r.Flush(ctx)
	}
	return context.Cause(w.usable)
}

// FlushAll is Flush for every rank. It costs nothing for the parts that this rank has never used.
func (w *Window[T]) FlushAll(ctx context.Context) error {
	if !w.hasRank(0) {
		return errNoWindow
	}
	if err := context.Cause(w.usable); err != nil {
		return w.explain(err)
	}
	return w.explain(w.flushRanks(ctx, w.usedRanks()))
}

// flushRanks flushes the parts on this host one by one, since on shm those need no answer. Each of
// the rest takes a round trip, so if there are several they go on goroutines.
func (w *Window[T]) flushRanks(ctx context.Context, ranks []int) (err error) {
	hosts := w.comm.machine.Hosts
	isFar := func(rank int) bool { return hosts[rank] != hosts[w.comm.rank] }
	far := 0
	for _, rank := range ranks {
		if isFar(rank) {
			far++
		}
	}
	var results chan error
	if far > 1 {
		results = make(chan error, far)
	}
	for _, rank := range ranks {
		if far > 1 && isFar(rank) {
			go w.flushInto(ctx, rank, results)
		} else {
			err = cmp.Or(err, w.flush(ctx, rank))
		}
	}
	for range cap(results) {
		err = cmp.Or(err, <-results)
	}
	return err
}

func (w *Window[T]) flushInto(ctx context.Context, rank int, results chan<- error) {
	results <- w.flush(ctx, rank)
}

// Fence is a collective: [Window.FlushAll], and then a barrier. When it returns, all that any
// rank did to the window before its own Fence has taken effect, stores to its Local included.
// Ranks get [ErrMismatch] if one calls [Comm.Barrier] instead, or the Fence of another window.
func (w *Window[T]) Fence(ctx context.Context) error {
	if !w.hasRank(0) {
		return errNoWindow
	}
	if err := context.Cause(w.usable); err != nil {
		return w.explain(err)
	}
	defer trace.StartRegion(ctx, tracePrefix+"Fence").End()
	if err := w.FlushAll(ctx); err != nil {
		return w.comm.failCollective(fmt.Errorf("Fence: %w", err))
	}
	return w.comm.do(ctx, &args{kind: schedule.Barrier, window: w.number})
}
