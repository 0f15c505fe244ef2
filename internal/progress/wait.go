package progress

import (
	"context"
	"runtime"
	"time"
)

// Wait returns when w needs nothing more, or ctx has ended. It releases the
// lock at times meanwhile.
func (e *Engine) Wait(ctx context.Context, w *Waiter) {
	e.attend()
	// A queued task may finish this wait. Polling first would take in the next message before its
	// receive has begun, and a loop of short collectives would then stay off the fast path.
	if w.Need > 0 && e.poller == nil && len(e.queued) > 0 {
		e.runTasks()
	}
	parked := false
	for w.Need > 0 {
		if e.waking == 0 {
			e.spin(ctx, w)
		}
		if w.Need <= 0 || ctx.Err() != nil {
			break
		}
		if w.spansEngines() {
			w.group.park(ctx, e, w)
		} else {
			e.park(ctx, w, !parked && e.OthersRunFirst())
		}
		parked = true
	}
	if e.parked.newest != nil {
		e.wakeNextPoller(parked)
	}
	if w.Need > 0 { // a loop of waits with short deadlines is one way to poll
		e.afterPoll(false, checkEffort)
	}
}

// Satisfied reports whether sources should leave the rest of their work for later. That
// is so when the poller has what it waited for, and no other goroutine has just begun to wait.
func (e *Engine) Satisfied() bool {
	return e.poller != nil && e.poller.Need <= 0 && !e.recentWaiterParked()
}

// spin is the waiting loop. It polls until w is satisfied, ctx ends, nothing has happened
// for too long, another waiter is the poller, or a parked one has been woken.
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
		if w != nil && w.Need <= 0 || e.waking > 0 {
			e.policy.spun(s.idle)
			break
		}
		if w == nil {
			e.endBriefParks() // no tick comes while the background goroutine spins
			s.short, s.background = true, true
			worked = worked || progressed
			if e.polled || !worked {
				break
			}
		} else if w.spansEngines() {
			s.short = true
			progressed = w.group.pollOthers(e, w) || progressed
			effort += kernelEffort
		}
		if !s.step(&e.policy, progressed, effort) && !e.wanted() {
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
		e.poller, e.awaySince = nil, 0
	}
}

// becomePoller reports false if another waiter is the poller, or woken ones have yet to run.
// A nil w only asks.
func (e *Engine) becomePoller(w *Waiter) bool {
	if e.waking > 0 || e.poller != nil && e.poller != w && !e.pollerIsLate() {
		return false
	}
	if w != nil {
		e.poller, e.polled, e.awaySince = w, true, 0
	}
	return true
}

// pause lets other goroutines and processes run if they seem to need to, and
// reports whether the spin is worth going on with.
func (e *Engine) pause(spin *spinner) bool {
	yield, more := spin.check(&e.policy)
	e.clock = spin.last // no tick sets it while the background goroutine spins
	switch {
	case yield != 0:
		// The poller keeps its place, so the goroutines that it lets run park when they wait.
		w := e.poller
		if w != nil && yield&toGoroutines != 0 {
			e.awaySince = spin.last
		}
		e.makeWay(yield)
		if e.poller == w {
			e.awaySince = 0
		}
	case e.wanted():
		e.yieldLock()
	}
	return more
}

// makeWay releases the lock and lets others run.
func (e *Engine) makeWay(y yield) {
	e.Unlock()
	if y&toGoroutines != 0 {
		runtime.Gosched()
	}
	var took time.Duration
	if y&toProcesses != 0 {
		took = yieldCore()
	}
	e.Lock()
	if y&toProcesses != 0 {
		e.policy.yielded(took)
	}
}

// maxAway is how long a poller that has made way for other goroutines keeps its place.
const maxAway = 100 * time.Microsecond

// pollerIsLate reports whether the poller has been away for so long that another may take its place.
func (e *Engine) pollerIsLate() bool { return e.awaySince != 0 && now()-e.awaySince > maxAway }
