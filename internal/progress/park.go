package progress

import (
	"context"
	"time"
)

// park sleeps until w is satisfied, it is asked to poll, or ctx ends.
//
// Watching ctx too adds a third to the cost of a park. So one that is likely to be brief does not
// watch it, and the next tick wakes the goroutine to park again.
func (e *Engine) park(ctx context.Context, w *Waiter, brief bool) {
	var began time.Duration
	if e.poller == nil && e.waking == 0 { // it has spun in vain
		began = now()
	}
	brief = brief && e.open && !e.asleep
	e.beginPark(w, brief)
	e.Unlock()
	if brief {
		<-w.wake
	} else {
		select {
		case <-w.wake:
		case <-ctx.Done():
		}
	}
	e.Lock()
	e.endPark(w)
	if began != 0 {
		e.policy.waited(e.policy.budget + now() - began)
	}
}

// beginPark adds w to the parked waiters, and sees to it that somebody else polls.
func (e *Engine) beginPark(w *Waiter, brief bool) {
	e.parked.add(w)
	w.brief = brief
	if brief {
		e.briefParks++
	}
	if e.interval > tick && !e.asleep { // w may be left to the background goroutine
		e.setTimer(tick)
	}
	if e.waking == 0 {
		e.HandOff()
	}
}

// endPark ends a park, whatever woke the goroutine.
func (e *Engine) endPark(w *Waiter) {
	switch w.list {
	case nil:
		e.resumed()
	case &e.unsignalled:
		w.unlist()
		e.waking--
	default:
		w.unlist()
	}
	if len(w.wake) > 0 {
		<-w.wake
	}
}

// endBriefParks wakes the goroutines that are not watching their contexts.
func (e *Engine) endBriefParks() {
	for w := e.parked.newest; e.briefParks > 0; {
		older := w.prev
		if w.brief {
			e.unpark(w)
		}
		w = older
	}
}

// wakeNextPoller is called by a waiter that is leaving. It wakes the newest parked waiter to poll in
// its place, unless that is more than a tick old. Otherwise a goroutine that is blocked for
// good would add a goroutine switch to every other wait.
//
// Old waiters are left to the background goroutine's next tick. But if the one that is leaving
// was woken, a poller may have stopped for its sake, and the background goroutine takes over now.
func (e *Engine) wakeNextPoller(woken bool) {
	switch {
	case e.waking > 0 || e.poller != nil || e.asleep:
	case e.recentWaiterParked():
		e.unpark(e.parked.newest)
	case woken:
		e.HandOff()
	}
}

// recentWaiterParked reports whether a waiter is parked that began within the last tick or two.
func (e *Engine) recentWaiterParked() bool {
	return e.parked.newest != nil && e.ticks-e.parked.newest.since <= 1
}
