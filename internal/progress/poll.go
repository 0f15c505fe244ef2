package progress

import "time"

// This file serves callers that poll in a loop of their own instead of waiting.

// loopGap is the longest time between two calls that are taken to come from such a loop.
const loopGap = 20 * time.Microsecond

// polls holds the spinner that all such loops share.
type polls struct {
	loop      spinner
	lastWatch time.Duration // when Watch last returned
	watchLoop bool          // Watch is being called in a loop
}

// Poll advances every source without waiting, for a caller that is likely to come back. Like a
// waiter, it releases the lock and makes way for others when they need the core.
func (e *Engine) Poll() {
	e.attend()
	e.afterPoll(e.pollOnce())
}

// pollOnce takes a turn unless somebody else is polling.
func (e *Engine) pollOnce() (progressed bool, effort int) {
	if e.poller != nil || !e.open {
		return false, kernelEffort
	}
	e.polled = true
	return e.turn()
}

func (e *Engine) afterPoll(progressed bool, effort int) {
	if progressed {
		e.loop = spinner{}
		return
	}
	if !e.open || !e.loop.step(&e.policy, false, effort) && e.waking == 0 {
		return
	}
	y, more := e.loop.check(&e.policy)
	if !more { // a waiter would sleep now
		e.loop, y = spinner{}, toGoroutines|toProcesses
	}
	if e.waking > 0 {
		y |= toGoroutines
	}
	if y != 0 {
		e.makeWay(y)
	}
}

// Watch is for a caller that is going to select on an operation's channel. askedBefore is set if it
// has had that channel already. Watch hands off, unless the calls come so quickly that the select
// cannot be blocking. Then it polls.
func (e *Engine) Watch(askedBefore bool) {
	e.watchLoop = (askedBefore || e.watchLoop) && now()-e.lastWatch < loopGap
	if e.watchLoop {
		e.Poll()
	} else {
		e.HandOff()
	}
	e.lastWatch = now()
}
