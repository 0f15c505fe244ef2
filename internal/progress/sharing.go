package progress

import "time"

// This file works out who else wants the core, from how long it takes to yield it.

const (
	// probeInterval is how often an idle spinner yields its core, to find out whether another
	// process wants it.
	probeInterval = 20 * time.Microsecond
	// A yield that takes contendedYield has let another thread run. The core then counts as
	// crowded, until quickYieldsToClear yields in a row have been quicker.
	contendedYield     = 2 * time.Microsecond
	quickYieldsToClear = 16
	// yieldGap is the least time between two yields on a crowded core. After a yield every thread
	// on this core has run, so the awaited message must come from another core. A short spin for
	// it is cheaper than letting them all run again.
	yieldGap = 5 * time.Microsecond

	// A yield that takes slowYield has given a whole time slice to a thread that computes. It is
	// then better to sleep than to yield, because the kernel runs a thread that wakes first, and
	// one that yields last.
	slowYield = 700 * time.Microsecond
	// To count as slow, a yield must also last slowYieldFactor times as long as this thread has
	// lately moved messages between yields. Otherwise the cause may be many ranks that do the same.
	slowYieldFactor = 16
	// maxWorkStep bounds what one check adds to that time, in case the thread was preempted.
	maxWorkStep = 100 * time.Microsecond
	// A hypervisor can make any single yield slow. So a slow yield adds slowYieldWeight to a
	// score, every other yield takes one off, and yielding stops only when the score exceeds
	// slowYieldWeight.
	slowYieldWeight = 8
	// Yielding stops for as long as the slow yield took. That doubles each time, up to
	// maxDoublings times, until the score is back at zero.
	maxDoublings = 6
	maxNoYield   = 200 * time.Millisecond
	// Meanwhile a spin lasts up to maxNoYieldSpin. That shrinks whenever a spin is in vain, as
	// it is when the peer needs this very core.
	maxNoYieldSpin = 100 * time.Microsecond
)

// coreSharing holds what yields have shown.
type coreSharing struct {
	crowded      int // above zero while other threads want this core
	slowYields   int // a score; see slowYieldWeight
	doublings    int
	noYieldUntil time.Duration
	noYieldSpin  time.Duration // the longest spin until then
	lastYieldEnd time.Duration // when the last yield ended
	workTime     time.Duration // the longest that messages have lately been moved for between yields
}

// yielded records a yield of the core that took d.
func (c *coreSharing) yielded(d time.Duration) {
	slow := d >= max(slowYield, slowYieldFactor*c.workTime)
	c.lastYieldEnd, c.workTime = now(), c.workTime-c.workTime/8
	if slow {
		c.slowYields = min(c.slowYields+slowYieldWeight, 2*slowYieldWeight)
		if c.slowYields > slowYieldWeight {
			c.crowded, c.noYieldUntil = 0, c.lastYieldEnd+min(d<<c.doublings, maxNoYield)
			c.doublings, c.noYieldSpin = min(c.doublings+1, maxDoublings), maxNoYieldSpin
		}
		return
	}
	c.slowYields = max(c.slowYields-1, 0)
	if c.slowYields == 0 {
		c.doublings = 0
	}
	if d >= contendedYield {
		c.crowded = quickYieldsToClear
	} else if c.crowded > 0 {
		c.crowded--
	}
}
