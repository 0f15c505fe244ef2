package progress

import (
	"math/rand/v2"
	"time"
)

// This file decides when the background goroutine takes over before its next tick.

const (
	// A caller that leaves an operation for longAbsence would have gained from a hand-off.
	longAbsence = 100 * time.Microsecond
	// earlyHandOffs is how often callers must come back sooner before hand-offs stop.
	earlyHandOffs = 3
	// Reading the clock would add a tenth to a short operation, so only one in timedShare is timed.
	timedShare = 8
)

// attendance records whether callers poll for the operations that they begin.
type attendance struct {
	unattended bool          // an operation has begun, and no caller has polled since
	seenAway   time.Duration // a time at which that was so and the background goroutine was not at work, or zero
	handOffs   int           // while it is above zero, a new operation is handed off at once
}

// HandOff says that the caller is going to wait without polling, so that the
// background goroutine takes over now and not at its next tick.
func (e *Engine) HandOff() {
	if e.poller == nil && !e.asleep {
		e.polled = false
		e.kick()
	}
}

// Began says that the caller has begun an operation that advances only by polling. Most callers
// wait for it next, and waking the background goroutine would only cost them time. So Began hands
// off only if callers have lately gone away instead.
func (e *Engine) Began() {
	if e.inTask {
		return
	}
	if e.seenAway != 0 {
		e.judgeAbsence()
	}
	e.unattended = true
	if e.handOffs > 0 {
		e.HandOff()
	} else if rand.Uint32()%timedShare == 0 {
		e.seenAway = now()
	}
}

// attend notes that a caller is about to poll.
func (a *attendance) attend() {
	if !a.unattended {
		return
	}
	a.unattended, a.handOffs = false, max(a.handOffs-1, 0)
	if a.seenAway != 0 {
		a.judgeAbsence()
	}
}

// noteAbsence is called by the background goroutine when it has finished.
func (a *attendance) noteAbsence() {
	if a.unattended {
		a.seenAway = now()
	}
}

func (a *attendance) judgeAbsence() {
	if now()-a.seenAway > longAbsence {
		a.handOffs = earlyHandOffs
	}
	a.seenAway = 0
}
