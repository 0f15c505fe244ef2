// Package request tracks operations from their start until their result is
// collected. Sends, receives and custom operations each embed an [Op], and share the
// ways of waiting for one.
package request

import (
	"context"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/tagmatch"
)

// Status describes the message that an operation moved.
type Status struct {
	Source    tagmatch.PeerID
	Tag       uint64
	Len       int
	Immediate uint64
}

// An Operation is the thing that an Op is embedded in.
type Operation interface {
	// Cancel makes the operation complete, now or within a bounded time. It is
	// called only while the operation is pending, maybe more than once.
	Cancel(cause error)
}

// A Callback takes the result of an operation, as a task of the engine.
type Callback interface {
	Call(status Status, err error)
}

// An Op holds an operation's result. Its methods are called under the engine's
// lock. It is used over and over: each Collect begins a new generation, which
// the handles of earlier ones cannot touch.
type Op struct {
	engine     *progress.Engine
	pool       *Pool
	next       *Op // in the pool
	operation  Operation
	generation uint64

	done    bool
	reading bool // only its address is used; see Handle.Reading
	status  Status
	err     error

	callback Callback
	chained  bool // the callback was given to Then
	waiter   *progress.Waiter
	signal   chan struct{} // made by Handle.Done
}

// Init prepares o for its first use. It goes to pool after each.
func (o *Op) Init(e *progress.Engine, pool *Pool, operation Operation) {
	o.engine, o.pool, o.operation = e, pool, operation
}

// maxPooled bounds the operations that a pool keeps.
const maxPooled = 1 << 15

// A Pool keeps operations of one type whose results have been collected. The
// zero Pool is empty.
type Pool struct {
	first *Op
	len   int
}

// Get returns an operation to use again, or nil.
func (p *Pool) Get() Operation {
	o := p.first
	if o == nil {
		return nil
	}
	p.first, o.next = o.next, nil
	p.len--
	return o.operation
}

// Handle returns a handle on the present generation.
func (o *Op) Handle() Handle { return Handle{o, o.generation} }

// Complete records the result. The operation is through with its buffer.
func (o *Op) Complete(status Status, err error) {
	o.done, o.status, o.err = true, status, err
	if o.chained {
		o.runChained()
		return
	}
	if o.callback != nil {
		o.engine.Post(o)
	}
	if o.waiter != nil {
		// A failure ends a wait for several operations at once.
		o.engine.Notify(o.waiter, err != nil)
		o.waiter = nil
	}
	if o.signal != nil {
		race.Join(&o.reading)
		close(o.signal)
		o.signal = nil
	}
}

// Then has next collect the result, under the lock, as soon as there is one. It is for an
// operation that is a part of another, and to which no handle has been given out.
func (o *Op) Then(next Callback) {
	o.callback, o.chained = next, true
	if o.done {
		o.runChained()
	}
}

func (o *Op) runChained() {
	next := o.callback
	o.callback, o.chained = nil, false
	next.Call(o.Collect())
}

// Forget drops the result, under the same rule as Then.
func (o *Op) Forget() { o.Then(nobody{}) }

type nobody struct{}

func (nobody) Call(Status, error) {}

// NobodyWaits reports whether the operation has no waiter, channel or callback to notify.
func (o *Op) NobodyWaits() bool { return o.waiter == nil && o.callback == nil && o.signal == nil }

// Succeed is a quicker Complete, for an operation that has succeeded while nobody waits for it.
func (o *Op) Succeed(status Status) { o.done, o.status = true, status }

// Run implements [progress.Task] for a complete operation that has a callback.
func (o *Op) Run(e *progress.Engine) {
	callback := o.callback
	o.callback = nil
	status, err := o.Collect()
	e.Unlock()
	callback.Call(status, err)
	e.Lock()
}

// claimed reports whether a goroutine or a callback is going to collect the result.
func (o *Op) claimed() bool { return o.waiter != nil || o.callback != nil }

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

// An Interest says how much a goroutine depends on a pending operation.
type Interest uint8

// The degrees of interest.
const (
	Unwatched Interest = iota // nobody waits for it, though somebody may be testing it
	Watched                   // a goroutine may be waiting for it or for something else
	Needed                    // a goroutine cannot go on without it
)

// Interest returns the interest in a pending operation.
func (o *Op) Interest() Interest {
	switch {
	case o.waiter != nil && !o.waiter.WantsAny():
		return Needed
	case o.waiter != nil || o.signal != nil:
		return Watched
	}
	return Unwatched
}

// Collect returns the result of a complete operation and recycles it.
func (o *Op) Collect() (Status, error) {
	status, err := o.status, o.err
	o.err = nil
	o.recycle()
	return status, err
}

// recycle ends the generation of an operation that holds no error. It leaves the status in
// place, where a List reads it.
func (o *Op) recycle() {
	race.Join(&o.reading)
	o.generation++
	o.done = false
	if p := o.pool; p.len < maxPooled {
		o.next, p.first = p.first, o
		p.len++
	}
}

// noWorker is the engine of operations that were over before they began.
var noWorker struct {
	progress.Engine
	pool Pool
}

type settled struct{ Op }

func (*settled) Cancel(error) {}

// Settled returns a handle whose result is err, which may be nil. It needs no
// lock.
func Settled(err error) Handle {
	noWorker.Lock()
	defer noWorker.Unlock()
	s, ok := noWorker.pool.Get().(*settled)
	if !ok {
		s = new(settled)
		s.Init(&noWorker.Engine, &noWorker.pool, s)
	}
	s.Complete(Status{}, err)
	return s.Handle()
}
