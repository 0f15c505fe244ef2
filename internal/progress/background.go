package progress

import (
	"context"
	"runtime"
	"time"
)

const (
	// tick is how often the background goroutine checks whether callers are still polling. An idle
	// Go runtime rounds shorter timers up to this anyway.
	tick = time.Millisecond
	// A check takes some tens of microseconds from a caller that shares its core. So while the checks
	// keep finding a caller at work in the engine, the time between them doubles, up to busyTick.
	busyTick = 8 * tick
	// crowdedTick replaces tick on a crowded core, where each check takes time from another rank.
	crowdedTick = 32 * tick
)

// kick wakes the background goroutine. It needs no lock.
func (e *Engine) kick() {
	select {
	case e.kicks <- struct{}{}:
	default:
	}
}

func (e *Engine) background() {
	for {
		ticked := false
		select {
		case <-e.kicks:
		case <-e.timer.C:
			ticked = true
		case <-e.stop:
			return
		}
		inUse := e.locked()
		e.Lock()
		e.serve(ticked, inUse)
		e.noteAbsence()
		e.Unlock()
	}
}

// serve does the background goroutine's work, and leaves the engine asleep or
// its timer set. inUse says that somebody else had the lock.
func (e *Engine) serve(ticked, inUse bool) {
	e.audit.beginServing(ticked)
	defer e.audit.endServing()
	e.clock = now()
	wasAsleep := e.asleep
	if wasAsleep {
		// Time has passed, and no caller can have polled a source meanwhile.
		e.wakeUp()
		e.polled = false
		e.ticks++
	}
	e.collectEvents()
	if ticked && !e.polled && e.waking > 0 { // goroutines that keep waking each other never poll
		e.turn()
	}
	e.spin(context.Background(), nil)
	for e.poller == nil && !e.polled {
		if e.fallAsleep() {
			return
		}
		if e.waking > 0 { // the last of those goroutines hands the polling over, or else the next tick polls
			break
		}
		e.clock = now()
		e.yieldLock()
		e.spin(context.Background(), nil)
	}
	if ticked {
		e.endBriefParks()
		e.ticks++
		e.polled = e.poller != nil
		e.armIdle(false)
		e.policy.procs = runtime.GOMAXPROCS(0)
	}
	switch {
	case ticked && e.poller != nil && e.policy.crowded > 0:
		e.setTimer(crowdedTick)
	case ticked && (inUse || e.poller != nil) && e.parked.newest == nil && e.handOffsLeft == 0:
		e.setTimer(min(2*e.interval, busyTick))
	case ticked || wasAsleep:
		e.setTimer(tick)
	}
}

func (e *Engine) setTimer(d time.Duration) {
	e.interval = d
	e.timer.Reset(d)
	e.audit.timerSet = true
}

// fallAsleep arms every source, and reports false if one of them has work.
func (e *Engine) fallAsleep() bool {
	e.armIdle(true)
	if len(e.hot) > 0 || len(e.queued) > 0 {
		return false
	}
	// Wake sets any and then reads listening, so one of us sees the other.
	e.listening.Store(true)
	if e.woken.any.Load() {
		return false
	}
	e.endBriefParks()
	e.asleep = true
	awakeEngines.Add(-1)
	e.timer.Stop()
	e.audit.timerSet = false
	e.events.attach()
	return true
}

// wakeUp ends the sleep. It leaves listening set, so that the next Wake still kicks the
// background goroutine: the caller that woke the engine may never poll, and others may be
// parked.
func (e *Engine) wakeUp() {
	e.asleep, e.clock = false, now()
	awakeEngines.Add(1)
}
