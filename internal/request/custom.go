package request

import (
	"time"

	"github.com/tagwire/tagwire/internal/progress"
)

// A Canceller ends a custom operation early.
type Canceller interface {
	// Cancel is called at most once for an operation, as a task of the engine.
	Cancel(h Handle, cause error)
}

// A custom operation is one that its starter completes, such as a collective.
type custom struct {
	Op
	canceller Canceller     // nil once it has been used
	since     time.Duration // on the engine's clock
}

// StartCustom begins an operation that stays pending until [Handle.CompleteCustom].
// The caller holds e's lock, and pool is for custom operations alone.
func StartCustom(e *progress.Engine, pool *Pool, canceller Canceller) Handle {
	c, ok := pool.Get().(*custom)
	if !ok {
		c = new(custom)
		c.Init(e, pool, c)
	}
	c.canceller, c.since = canceller, e.Now()
	e.OperationStarted(0)
	return c.Handle()
}

func (c *custom) Cancel(cause error) {
	canceller, h := c.canceller, c.Handle()
	if canceller != nil {
		c.canceller = nil
		c.engine.Post(progress.Func(func() { canceller.Cancel(h, cause) }))
	}
}

// CompleteCustom gives a custom operation its result, unless it has one.
func (h Handle) CompleteCustom(err error) {
	if h.op == nil {
		return
	}
	h.op.engine.Lock()
	if h.Pending() {
		h.op.operation.(*custom).canceller = nil
		h.op.Complete(Status{}, err)
	}
	h.op.engine.Unlock()
}

// DescribeCustom returns the age of a pending custom operation, and who waits for it.
func (h Handle) DescribeCustom() (time.Duration, Interest) {
	if h.op == nil {
		return 0, Unwatched
	}
	h.op.engine.Lock()
	defer h.op.engine.Unlock()
	if !h.Pending() {
		return 0, Unwatched
	}
	return progress.Since(h.op.operation.(*custom).since), h.op.Interest()
}
