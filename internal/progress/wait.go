package progress

import (
	"context"
	"runtime"
	"time"
)

// Wait returns when w needs nothing more, or ctx has ended. It releases the
// lock at times meanwhile.
func (e *Engine) Wait(ctx context.Context, w *Waiter) {
	// A queued task may finish this wait. Polling first would take in the next message before its
	// receive has begun, and a loop of short collectives would then stay off the fast path.
	if w.Need > 0 && e.poller == nil && len(e.queued) > 0 {
		e.runTasks()
	}
	for w.Need > 0 {
		e.spin(ctx, w)
		if w.Need <= 0 || ctx.Err() != nil {
			break
		}
		e.park(ctx, w)
	}
	if e.newest != nil {
		e.handOver()
	}
}

// Poll advances every source without waiting, for a caller that is likely to
// come back.
func (e *Engine) Poll() bool {
	if e.poller != nil || !e.open {
		return false
	}
	e.polled = true
	progressed, _ := e.turn()
	return progressed
}

// Satisfied reports whether sources should leave the rest of their work for later. That
// is so when the poller has what it waited for, and no other goroutine has just begun to wait.
func (e *Engine) Satisfied() bool {
	return e.poller != nil && e.poller.Need <= 0 && !e.othersWait()
}

// spin is the waiting loop. It polls until w is satisfied, ctx ends, nothing has happened
// for too long, or another waiter is the poller.
//
// w is nil for the background goroutine. That one never counts as the poller, stops as soon
// as a caller has polled, and goes on after its first turn only if that found work.
func (e *Engine) spin(ctx context.Context, w *Waiter) {
	if !e.becomePoller(w) {
		return
	}
	var s spinner
	for worked := false; ; {
		progressed, effort := e.turn()
		if w != nil && w.Need <= 0 {
			break
		}
		if w == nil {
			s.brief = true
			worked = worked || progressed
			if e.polled || !worked {
				break
			}
		} else if w.spansEngines() {
			s.brief = true
			progressed = w.group.pollOthers(e, w) || progressed
			effort += kernelEffort
		}
		if !s.step(&e.policy, progressed, effort) && !e.woke && !e.wanted() {
			continue
		}
		if ctx.Err() != nil {
			break
		}
		more := e.pause(&s)
		if !more || w != nil && w.Need <= 0 || !e.becomePoller(w) {
			break
		}
	}
	if e.poller == w {
		e.poller = nil
	}
}

// becomePoller reports false if another waiter is the poller. A nil w only asks.
func (e *Engine) becomePoller(w *Waiter) bool {
	if e.poller != nil && e.poller != w {
		return false
	}
	if w != nil {
		e.poller, e.polled = w, true
	}
	return true
}

// pause lets other goroutines and processes run if they seem to need to, and
// reports whether the spin is worth going on with.
func (e *Engine) pause(spin *spinner) bool {
	yield, more := spin.check(&e.policy)
	e.clock = spin.last // no tick sets it while the background goroutine spins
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
			e.policy.yielded(took)
		}
	case e.wanted():
		e.yieldLock()
	}
	return more
}
