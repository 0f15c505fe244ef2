package collectives

import (
	"context"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/worker"
)

// This file opens a rank's part of a window when it is first used.

// A partAccess is this rank's use of one part of a window.
type partAccess struct {
	opening chan struct{} // holds a value while a goroutine opens the part

	// The window's lock guards the rest.
	remote  *endpoint.Remote // refuse clears windowPart.remote but not this, so that disconnect can close it
	drained chan struct{}    // is closed when windowPart.deferred falls to 0; nil while that is 0
}

// use returns the access to a rank's part, unless the window is not usable. The caller holds w.mu.
func (w *Window[T]) use(rank int) (*partAccess, error) {
	if err := context.Cause(w.usable); err != nil {
		return nil, err
	}
	p := &w.parts[rank]
	if p.access == nil {
		p.access = &partAccess{opening: make(chan struct{}, 1)}
		w.used = append(w.used, rank)
	}
	return p.access, nil
}

// open returns the Remote for a rank's part. Goroutines take turns to open it, so if one gives up
// the next tries again.
func (w *Window[T]) open(ctx context.Context, rank int) (*endpoint.Remote, error) {
	w.mu.Lock()
	a, err := w.use(rank)
	w.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if !acquire(ctx, a.opening) {
		return nil, fmt.Errorf("rank %d's part of the window has not been opened yet: %w", rank, fault.Ended(ctx))
	}
	defer func() { <-a.opening }()

	p := &w.parts[rank]
	if r := p.remote.Load(); r != nil {
		return r, nil
	}
	if err := context.Cause(w.usable); err != nil {
		return nil, err
	}
	e, err := w.comm.endpoint(rank)
	if err != nil {
		return nil, err
	}
	r, err := e.Open(ctx, p.key)
	if err != nil {
		return nil, err
	}

	w.mu.Lock()
	err = context.Cause(w.usable)
	if err == nil {
		a.remote = r
		p.remote.Store(r)
	}
	w.mu.Unlock()
	if err != nil {
		_ = r.Close(ctx) // it has nothing to flush
		return nil, err
	}
	return r, nil
}

// acquire puts a value in a channel that has room for one. It reports false if ctx ends while that is full.
func acquire(ctx context.Context, turn chan<- struct{}) bool {
	select {
	case turn <- struct{}{}:
		return true
	default:
	}
	select {
	case turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// startOnceOpen starts a transfer on a goroutine of its own, since opening the part waits for its owner.
func (w *Window[T]) startOnceOpen(rank int, t windowTransfer) endpoint.Request {
	if err := w.addDeferred(rank); err != nil {
		return endpoint.Completed(err)
	}
	ctx, cancel := context.WithCancelCause(w.usable)
	operation := w.comm.scopes.messages.StartOperation(func(_ worker.Operation, cause error) { cancel(cause) })
	go func() {
		defer w.removeDeferred(rank)
		defer cancel(nil)
		r, err := w.open(ctx, rank)
		if err == nil {
			_, err = t.start(r, byteLen[T](t.offset), t.buf).Wait(ctx)
		}
		operation.Complete(err)
	}()
	return operation.Request()
}

func (w *Window[T]) addDeferred(rank int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	a, err := w.use(rank)
	if err != nil {
		return err
	}
	if a.drained == nil {
		a.drained = make(chan struct{})
	}
	w.parts[rank].deferred.Add(1)
	return nil
}

func (w *Window[T]) removeDeferred(rank int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := &w.parts[rank]
	left := p.deferred.Add(-1)
	if left == 0 {
		close(p.access.drained)
		p.access.drained = nil
	}
}

// awaitDeferred waits for the deferred transfers on a part that has been used. It reports false if ctx ends first.
func (w *Window[T]) awaitDeferred(ctx context.Context, rank int) bool {
	w.mu.Lock()
	drained := w.parts[rank].access.drained
	w.mu.Unlock()
	if drained == nil {
		return true
	}
	select {
	case <-drained:
		return true
	case <-ctx.Done():
		return false
	}
}

// usedRanks returns the ranks whose parts this rank has used so far.
func (w *Window[T]) usedRanks() []int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.used // it only grows, so these entries never change
}
