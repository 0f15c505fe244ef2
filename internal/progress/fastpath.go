package progress

// fastPathEffort is what one use of SoleSource counts for, so that cold sources are still
// checked now and then while a program uses only the fast path.
const fastPathEffort = 32

// SoleSource returns the only hot source, if it is in memory and nothing else needs the
// engine's attention. Otherwise it returns nil. The caller may keep the lock and read the
// source directly, as often as [Engine.SpinLimit] allows. That counts as polling, so the
// background goroutine does not take over.
func (e *Engine) SoleSource() Source {
	// Other waiters rule the fast path out, because only Wait hands the polling over to them.
	if len(e.hot) != 1 || e.recentWaiterParked() || e.waking > 0 || e.poller != nil || e.hotKernel > 0 || e.busyEffort >= busyCheckEffort ||
		e.woken.any.Load() || len(e.queued) > 0 || e.policy.shortOfThreads() {
		return nil
	}
	s := e.hot[0]
	e.polled, s.used = true, true
	e.busyEffort += fastPathEffort
	return s.Source
}

// SpinLimit returns polls, or 1 while other threads want this core.
//
// It is never 0. Only a yield can show that the core is free again, and a rank that has
// fallen behind finds every message waiting and never yields. Without the fast path it
// would stay behind for good.
func (e *Engine) SpinLimit(polls int) int {
	if e.policy.crowded > 0 {
		return 1
	}
	return polls
}
