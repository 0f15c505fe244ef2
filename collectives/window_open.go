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
	remote   *endpoint.Remote // unlike the part's, it is kept so that it can be closed
	deferred int              // transfers that were started before the part was open, and have not ended
	drained  chan struct{}    // is closed when deferred falls to 0; nil while it is 0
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
	a, err := w.addDeferred(rank)
	if err != nil {
		return endpoint.Completed(err)
	}
	ctx, cancel := context.WithCancelCause(w.usable)
	operation := w.comm.scopes.messages.StartOperation(func(_ worker.Operation, cause error) { cancel(cause) })
	go func() {
		defer w.removeDeferred(a)
		defer cancel(nil)
		r, err := w.open(ctx, rank)
		if err == nil {
			_, err = t.start(r, byteLen[T](t.offset), t.buf).Wait(ctx)
		}
		operation.Complete(err)
	}()
	return operation.Request()
}

func (w *Window[T]) addDeferred(rank int) (*partAccess, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a, err := w.use(rank)
	if err != nil {
		return nil, err
	}
	if a.deferred == 0 {
		a.drained = make(chan struct{})
	}
	a.deferred++
	return a, nil
}

func (w *Window[T]) removeDeferred(a *partAccess) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a.deferred--
	if a.deferred == 0 {
		close(a.drained)
		a.drained = nil
	}
}

// accessState returns the Remote for a rank's part, and a channel that is closed once its deferred
// transfers have ended. Either is nil if there is none.
func (w *Window[T]) accessState(rank int) (remote *endpoint.Remote, drained <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if a := w.parts[rank].access; a != nil {
		return a.remote, a.drained
	}
	return nil, nil
}

// usedRanks returns the ranks whose parts this rank has used so far.
func (w *Window[T]) usedRanks() []int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.used // it only grows, so these entries never change
}
