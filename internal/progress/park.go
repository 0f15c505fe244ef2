package progress

import "context"

// park sleeps until w is satisfied, it is asked to poll, or ctx ends. The waiters of a group
// share one channel, so any of its engines can wake it.
func (e *Engine) park(ctx context.Context, w *Waiter) {
	if !w.spansEngines() {
		e.block(ctx, w)
		return
	}
	w.group.visitOthers(e, w, (*Engine).beginPark)
	if w.Need > 0 {
		e.block(ctx, w)
	}
	w.group.visitOthers(e, w, (*Engine).endPark)
}

func (e *Engine) block(ctx context.Context, w *Waiter) {
	gaveUp := e.poller == nil
	e.beginPark(w)
	e.Unlock()
	began := now()
	select {
	case <-w.wake:
	case <-ctx.Done():
	}
	slept := now() - began
	e.Lock()
	e.endPark(w)
	if gaveUp {
		e.policy.slept(slept)
	}
}

// beginPark adds w to the parked waiters, and has the background goroutine take over.
func (e *Engine) beginPark(w *Waiter) {
	w.parked, w.prev, w.next = true, e.newest, nil
	if e.newest != nil {
		e.newest.next = w
	}
	e.newest = w
	e.HandOff()
}

// endPark ends a park, whatever woke the goroutine.
func (e *Engine) endPark(w *Waiter) {
	if w.parked {
		e.unpark(w)
	}
	select {
	case <-w.wake:
	default:
	}
	e.woke = false
}

func (e *Engine) unpark(w *Waiter) {
	if w.prev != nil {
		w.prev.next = w.next
	}
	if w.next != nil {
		w.next.prev = w.prev
	} else {
		e.newest = w.prev
	}
	w.parked, w.prev, w.next = false, nil, nil
	e.woke = true
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// handOver wakes the newest parked waiter to poll in place of one that is leaving. A waiter
// that is more than a tick old is left to the background goroutine. Otherwise a goroutine that
// is blocked for good would add a goroutine switch to every other wait.
func (e *Engine) handOver() {
	if e.poller == nil && !e.asleep && e.othersWait() {
		e.unpark(e.newest)
	}
}

// othersWait reports whether a waiter is parked that began within the last tick or two.
func (e *Engine) othersWait() bool { return e.newest != nil && e.ticks-e.newest.since <= 1 }
