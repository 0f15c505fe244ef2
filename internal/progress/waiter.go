package progress

import "math"

// A Waiter is a goroutine that waits for some number of events.
type Waiter struct {
	// Need is how many events are still awaited.
	Need int

	wake       chan struct{}
	group      *Group // nil unless it is part of one
	one        bool   // a single event satisfies it
	parked     bool
	since      uint64 // the tick in which the wait began
	prev, next *Waiter
}

type waiters struct {
	poller *Waiter
	newest *Waiter // of the parked ones, which are linked through prev
	spare  *Waiter // linked through next
	woke   bool    // a parked goroutine has been made runnable
}

// NewWaiter returns a waiter for need events. Release must follow.
func (e *Engine) NewWaiter(need int) *Waiter {
	w := e.spare
	if w == nil {
		w = &Waiter{wake: make(chan struct{}, 1)}
	}
	e.spare = w.next
	w.Need, w.since = need, e.ticks
	return w
}

// Release takes back a waiter to which nothing refers any more.
func (e *Engine) Release(w *Waiter) {
	w.next, e.spare = e.spare, w
}

// stoppedCounting is the Need of a waiter whose wait has ended before all its events came. It
// stays negative whatever is added or taken away.
const stoppedCounting = math.MinInt / 2

// Notify counts one event for w. If final is set, w waits for no others.
func (e *Engine) Notify(w *Waiter, final bool) {
	w.Need--
	if final || w.one {
		w.Need = stoppedCounting
	}
	if w.Need <= 0 && w.parked {
		e.unpark(w)
	}
}

// WantsAny reports whether a single event satisfies w.
func (w *Waiter) WantsAny() bool { return w.one }
