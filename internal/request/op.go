// Package request tracks operations from their start until their result is
// collected. Sends, receives and collectives each embed an [Op], and share the
// ways of waiting for one.
package request

import (
	"context"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/tagmatch"
)

// Status describes the message that an operation moved.
type Status struct {
	Source tagmatch.PeerID
	Tag    uint64
	Len    int
}

// An Operation is the thing that an Op is embedded in.
type Operation interface {
	// Cancel makes the operation complete, now or within a bounded time. It is
	// called only while the operation is pending, maybe more than once.
	Cancel(cause error)
	// Recycle says that the result has been collected.
	Recycle()
}

// An Op holds an operation's result. Its methods are called under the engine's
// lock. It is used over and over: each Collect begins a new generation, which
// the handles of earlier ones cannot touch.
type Op struct {
	engine     *progress.Engine
	operation  Operation
	generation uint64

	done   bool
	status Status
	err    error

	waiter *progress.Waiter
	signal chan struct{} // made by Handle.Done
}

// Init prepares o for its first use.
func (o *Op) Init(e *progress.Engine, operation Operation) {
	o.engine, o.operation = e, operation
}

// Handle returns a handle on the present generation.
func (o *Op) Handle() Handle { return Handle{o, o.generation} }

// Complete records the result. The operation is through with its buffer.
func (o *Op) Complete(status Status, err error) {
	o.done, o.status, o.err = true, status, err
	if o.waiter != nil {
		// A failure ends a wait for several operations at once.
		o.engine.Notify(o.waiter, err != nil)
		o.waiter = nil
	}
	if o.signal != nil {
		close(o.signal)
		o.signal = nil
	}
}

// Await waits until the operation is complete, cancelling it if ctx ends first.
// It releases the lock at times. Nobody else may be waiting.
func (o *Op) Await(ctx context.Context) {
	if o.done {
		return
	}
	w := o.engine.NewWaiter(1)
	o.waiter = w
	o.engine.Wait(ctx, w)
	if w.Need > 0 {
		o.operation.Cancel(fault.Ended(ctx))
		o.engine.Wait(context.Background(), w)
	}
	o.engine.Release(w)
}

// Collect returns the result of a complete operation and recycles it.
func (o *Op) Collect() (Status, error) {
	status, err := o.status, o.err
	o.generation++
	o.done, o.err = false, nil
	o.operation.Recycle()
	return status, err
}

// inert is the engine of operations that were over before they began.
var inert progress.Engine

type settled struct{ Op }

func (*settled) Cancel(error) {}
func (*settled) Recycle()     {}

// Failed returns a handle whose result is err. It needs no lock.
func Failed(err error) Handle {
	s := new(settled)
	s.Init(&inert, s)
	s.Complete(Status{}, err)
	return s.Handle()
}
