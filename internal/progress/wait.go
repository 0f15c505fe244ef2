package progress

import (
	"context"
	"math"
	"runtime"
	"time"
)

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

// cutShort is the Need of a waiter that has stopped counting. It stays negative
// whatever is added or taken away.
const cutShort = math.MinInt / 2

// Notify counts one event for w. If final is set, w waits for no others.
func (e *Engine) Notify(w *Waiter, final bool) {
	if w.Need--; final || w.one {
		w.Need = cutShort
	}
	if w.Need <= 0 && w.parked {
		e.unpark(w)
	}
}

// Count is Notify for a waiter that need only count. For any other it reports false.
func (w *Waiter) Count() bool {
	if w.parked || w.one {
		return false
	}
	w.Need--
	return true
}

// Satisfied reports whether the goroutine that is polling has what it wanted,
// and no other has just begun to wait, so that sources should leave the rest of
// their work for later.
func (e *Engine) Satisfied() bool {
	return e.poller != nil && e.poller.Need <= 0 && !e.othersWait()
}

// Wait returns when w needs nothing more, or ctx has ended. It releases the
// lock at times meanwhile.
func (e *Engine) Wait(ctx context.Context, w *Waiter) {
	// With one peer in memory, the answer is often a cache line's trip away, and
	// the bookkeeping of a full turn would be a good part of the wait.
	if len(e.hot) == 1 && w.Need > 0 && e.maySprint() {
		s := e.hot[0]
		source, polls := s.Source, 1
		e.poller, e.polled, s.used = w, true, true
		for !source.Poll() && polls < sprintPolls {
			polls++
		}
		e.poller = nil
		e.busyEffort += polls
	}
	for w.Need > 0 {
		if e.poller == nil {
			e.poll(ctx, w)
		}
		if w.Need <= 0 || ctx.Err() != nil {
			break
		}
		e.park(ctx, w)
	}
	if e.newest != nil {
		e.handOver()
	}
}

// sprintPolls is about a microsecond's worth.
const sprintPolls = 128

// Sprinter returns the one source that needs attention, or nil. The caller may poll it
// by its own means, for a moment, keeping the lock. That counts as polling, so the
// background goroutine stands back. It gives nil while a waiter is parked, since only
// Wait hands over to one.
func (e *Engine) Sprinter() Source {
	if len(e.hot) != 1 || e.newest != nil || !e.maySprint() {
		return nil
	}
	s := e.hot[0]
	e.polled, s.used = true, true
	e.busyEffort += sprintPolls / 4
	return s.Source
}

// Sprint polls that source, if there is one, for a moment or until it has work, and
// reports whether it had. Where a poll takes a system call, a moment is one turn.
func (e *Engine) Sprint() bool {
	if e.hotKernel > 0 {
		return e.Poll()
	}
	if source := e.Sprinter(); source != nil && !e.wanted() {
		for range sprintPolls {
			if source.Poll() {
				return true
			}
		}
	}
	return false
}

// maySprint reports whether nothing but the one hot source needs attention.
func (e *Engine) maySprint() bool {
	return e.poller == nil && e.hotKernel == 0 && e.busyEffort < busyCheckEffort && !e.woken.any.Load() &&
		e.pace.crowded == 0 && !e.pace.shortOfThreads()
}

// Poll advances every source without waiting, for a caller that is likely to
// come back.
func (e *Engine) Poll() bool {
	if e.poller != nil || e.events == nil {
		return false
	}
	e.polled = true
	progressed, _ := e.turn()
	return progressed
}

// poll makes w the poller until it is satisfied, ctx ends, it has been idle for
// too long, or another waiter takes its place while it makes way.
func (e *Engine) poll(ctx context.Context, w *Waiter) {
	e.poller, e.polled = w, true
	var spin spinner
	for {
		progressed, effort := e.turn()
		if w.Need <= 0 {
			break
		}
		if !spin.step(&e.pace, progressed, effort) && !e.woke && !e.wanted() {
			continue
		}
		if ctx.Err() != nil {
			break
		}
		more := e.pause(&spin)
		if e.poller != nil && e.poller != w {
			return
		}
		if w.Need <= 0 || !more {
			break
		}
		e.poller, e.polled = w, true
	}
	e.poller = nil
}

// pause lets other goroutines and processes run if they seem to need to, and
// reports whether the spin is worth going on with.
func (e *Engine) pause(spin *spinner) bool {
	yield, more := spin.look(&e.pace)
	if e.woke {
		// The goroutine is queued on this thread, and another thread would take
		// tens of microseconds to come for it. It has more use for the core than
		// another process that spins.
		e.woke = false
		yield = toGoroutines
	}
	// A poller gives up its place to goroutines, which may want it. It keeps it
	// while other processes run, or the background goroutine would take over.
	if yield != toProcesses && (yield != 0 || e.wanted()) {
		e.poller = nil
	}
	switch {
	case yield != 0:
		e.Unlock()
		if yield&toGoroutines != 0 {
			runtime.Gosched()
		}
		var took time.Duration
		if yield&toProcesses != 0 {
			took = yieldCore()
		}
		e.Lock()
		if yield&toProcesses != 0 {
			e.pace.yielded(took)
		}
	case e.wanted():
		e.makeWay()
	}
	return more
}

func (e *Engine) park(ctx context.Context, w *Waiter) {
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
