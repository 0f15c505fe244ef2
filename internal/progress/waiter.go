package progress

import (
	"math"
	"time"
)

// A Waiter is a goroutine that waits for some number of events.
type Waiter struct {
	// Need is how many events are still awaited.
	Need int

	wake       chan struct{}
	group      *Group      // nil unless it is part of one
	one        bool        // a single event satisfies it
	brief      bool        // it is parked, and does not watch its context
	since      uint64      // the tick in which the wait began
	list       *waiterList // that it is in, if any
	prev, next *Waiter
}

type waiters struct {
	poller     *Waiter
	awaySince  time.Duration // when the poller made way for other goroutines; zero if it is running
	parked     waiterList
	briefParks int // how many of them are brief
	wakeQueue
	spare *Waiter // linked through next
}

// A waiterList holds waiters in the order in which they were added.
type waiterList struct{ oldest, newest *Waiter }

func (l *waiterList) add(w *Waiter) {
	w.list, w.prev, w.next = l, l.newest, nil
	if l.newest != nil {
		l.newest.next = w
	} else {
		l.oldest = w
	}
	l.newest = w
}

// unlist takes w out of its list.
func (w *Waiter) unlist() {
	if w.prev != nil {
		w.prev.next = w.next
	} else {
		w.list.oldest = w.next
	}
	if w.next != nil {
		w.next.prev = w.prev
	} else {
		w.list.newest = w.prev
	}
	w.list, w.prev, w.next = nil, nil, nil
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
	if w.Need <= 0 && w.list == &e.parked {
		e.unpark(w)
	}
}

// WantsAny reports whether a single event satisfies w.
func (w *Waiter) WantsAny() bool { return w.one }
