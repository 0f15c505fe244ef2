package progress

import "context"

// park sleeps until w is satisfied, it is asked to poll, or ctx ends. The waiters of a group
// share one channel, so any of its engines can wake it.
func (e *Engine) park(ctx context.Context, w *Waiter) {
	if !w.spansEngines() {
		e.block(ctx, w)
		return
	}
	w.group.visitOthers(e, w, (*Engine).enlist)
	if w.Need > 0 {
		e.block(ctx, w)
	}
	w.group.visitOthers(e, w, (*Engine).dismiss)
}

func (e *Engine) block(ctx context.Context, w *Waiter) {
	gaveUp := e.poller == nil
	e.enlist(w)
	e.Unlock()
	began := now()
	select {
	case <-w.wake:
	case <-ctx.Done():
	}
	slept := now() - began
	e.Lock()
	e.dismiss(w)
	if gaveUp {
		e.pace.slept(slept)
	}
}

func (e *Engine) enlist(w *Waiter) {
	w.parked, w.prev, w.next = true, e.newest, nil
	if e.newest != nil {
		e.newest.next = w
	}
	e.newest = w
	e.HandOff()
}

// dismiss ends a park, whatever woke the goroutine.
func (e *Engine) dismiss(w *Waiter) {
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

// handOver wakes a parked waiter to poll in place of one that is leaving. Those
// that have waited for more than a tick are left to the background goroutine:
// otherwise one goroutine that is blocked for good would cost every other wait
// a goroutine switch. While the engine is asleep, nobody needs to poll.
func (e *Engine) handOver() {
	if e.poller == nil && !e.asleep && e.othersWait() {
		e.unpark(e.newest)
	}
}

// othersWait reports whether a waiter is parked that began within the last tick or two.
func (e *Engine) othersWait() bool { return e.newest != nil && e.ticks-e.newest.since <= 1 }
