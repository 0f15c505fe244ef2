package tagnet

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A deadline turns the deadline of one direction into a context for its waits.
// The context is replaced only after it has expired, so moving a deadline
// allocates nothing, and applies to a wait that has begun.
type deadline struct {
	parent  context.Context
	current atomic.Pointer[period]
	armed   atomic.Bool

	mu    sync.Mutex
	when  time.Time
	timer *time.Timer
}

// A period holds a context that ends when a deadline passes.
type period struct {
	ctx     context.Context
	end     context.CancelCauseFunc
	expired atomic.Bool
}

func (d *deadline) init(parent context.Context) {
	d.parent = parent
	d.renew()
}

func (d *deadline) renew() {
	ctx, end := context.WithCancelCause(d.parent)
	d.current.Store(&period{ctx: ctx, end: end})
}

func (d *deadline) set(when time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.when = when
	d.armed.Store(!when.IsZero())
	if d.current.Load().expired.Load() && (when.IsZero() || time.Until(when) > 0) {
		d.renew()
	}
	d.schedule()
}

func (d *deadline) schedule() {
	if d.timer != nil {
		d.timer.Stop()
	}
	if d.when.IsZero() {
		return
	}
	switch left := time.Until(d.when); {
	case left <= 0:
		t := d.current.Load()
		t.expired.Store(true)
		t.end(os.ErrDeadlineExceeded)
	case d.timer == nil:
		d.timer = time.AfterFunc(left, d.recheck)
	default:
		d.timer.Reset(left)
	}
}

// recheck may run late, for a deadline that has since been moved.
func (d *deadline) recheck() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.schedule()
}
