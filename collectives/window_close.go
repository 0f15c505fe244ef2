package collectives

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/tl/mem"
)

var errWindowClosed = fault.Newf(endpoint.ErrClosed, "the window is closed")

// Close is a collective: a [Window.Fence], after which it frees this rank's part. Nothing may be
// using Local then, as a buffer or otherwise. Later calls do nothing.
//
// If the fence fails, as it does on a broken communicator, Close returns that error and still
// frees the part. If this rank has closed or aborted the communicator, Close only frees the part.
// It keeps the part only if the error is [endpoint.ErrBufferLost]: a rank was stopped in the
// middle of a write to it. Close may then be called again.
func (w *Window[T]) Close(ctx context.Context) error {
	if !w.hasRank(0) {
		return errNoWindow
	}
	if !acquire(ctx, w.closing) {
		return fmt.Errorf("another call is still closing the window: %w", fault.Ended(ctx))
	}
	defer func() { <-w.closing }()
	if w.local.Load() == nil {
		return nil
	}

	fenced := w.Fence(ctx)
	w.refuse(errWindowClosed)
	w.disconnect(ctx, false)
	freed := w.explain(w.free(ctx))
	if open := w.comm.removeWindow(w); !open {
		fenced = nil
	}
	if err := cmp.Or(freed, fenced); err != nil {
		return fmt.Errorf("closing a window: %w", err)
	}
	return nil
}

// free closes the region and frees its memory.
func (w *Window[T]) free(ctx context.Context) error {
	if err := w.region.Close(ctx); err != nil {
		return err
	}
	w.local.Store(nil)
	return mem.Free(w.memory)
}

// refuse makes later operations fail with err, unless they fail already. It never waits.
func (w *Window[T]) refuse(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.endUse(err)
	for _, rank := range w.used {
		w.parts[rank].remote.Store(nil)
	}
}

// disconnect follows refuse. It closes the parts that this rank has opened, and shuts the other
// ranks out of its own. It waits for its puts to arrive only if flush is set.
func (w *Window[T]) disconnect(ctx context.Context, flush bool) {
	flushCtx := w.usable // which has ended
	if flush {
		flushCtx = ctx
	}
	for _, rank := range w.usedRanks() {
		// refuse has cancelled the deferred transfers, and has made the access's remote final.
		w.awaitDeferred(context.WithoutCancel(ctx), rank)
		if r := w.parts[rank].access.remote; r != nil {
			_ = r.Close(flushCtx) // a put is lost only if its target has gone
		}
	}
	_ = w.region.Close(ctx) // if this fails, so does free, which reports it
}
