package progress

import (
	"context"
	"runtime"
	"time"
)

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
		for !source.Poll() && polls < e.Patience(sprintPolls) {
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
// by its own means, keeping the lock, for as long as [Engine.Patience] allows. That counts
// as polling, so the background goroutine stands back. It gives nil while a waiter is
// parked, since only Wait hands over to one.
func (e *Engine) Sprinter() Source {
	if len(e.hot) != 1 || e.newest != nil || !e.maySprint() {
		return nil
	}
	s := e.hot[0]
	e.polled, s.used = true, true
	e.busyEffort += sprintPolls / 4
	return s.Source
}

// Patience returns how many of so many polls a sprint may make: just one, while other
// threads want this core.
//
// A crowd must slow down only a caller that has to wait. It takes a yield to show that
// the crowd is gone, and a rank that has fallen behind finds every message there and never
// yields: were it slowed, it would stay behind for good.
func (e *Engine) Patience(polls int) int {
	if e.pace.crowded > 0 {
		return 1
	}
	return polls
}

// Sprint polls the one source that needs attention, if there is one, for a moment or until
// it has work, and reports whether it had. Where a poll takes a system call, a moment is
// one turn.
func (e *Engine) Sprint() bool {
	if e.hotKernel > 0 {
		return e.Poll()
	}
	if source := e.Sprinter(); source != nil && !e.wanted() {
		for range e.Patience(sprintPolls) {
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
		len(e.queued) == 0 && !e.pace.shortOfThreads()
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
