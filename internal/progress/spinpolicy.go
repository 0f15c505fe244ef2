package progress

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// An adaptive spin lasts from minSpin to maxSpin. Sleeping and waking usually take about
	// wakeCost. On a busy virtual machine they can take nearly maxSpin, and two peers that spun for
	// less would each be asleep whenever the other answers.
	minSpin  = 5 * time.Microsecond
	wakeCost = 20 * time.Microsecond
	maxSpin  = 2 * time.Millisecond
	// Spinning through a wait has paid off if the wait took no longer than worthSpinning.
	worthSpinning = 250 * time.Microsecond
	// Each wait that ends within wakeCost adds quickWaitCredit to the spin, so that peers in
	// close exchange stay awake through a rare delay.
	quickWaitCredit = 2 * time.Microsecond
	// After every longWaitsBeforeReset long waits the spin returns to maxSpin, in case the waits were long
	// only because the peer slept too.
	longWaitsBeforeReset = 512
	// runQueueChecks is for how many checks a spinner keeps looking at Go's run queues, after it has
	// seen goroutines wait there.
	runQueueChecks = 16
	// shortSpin bounds the spin of the background goroutine, and of a wait on several engines.
	shortSpin = 50 * time.Microsecond

	// checkEffort is the effort between two checks of the clock and the context.
	checkEffort = 512
	// maxStep bounds what one check adds to a spinner's idle time, so that time in which other
	// threads ran does not count as spinning.
	maxStep = 8 * time.Microsecond
)

// awakeEngines counts the engines of this process that are not asleep.
var awakeEngines atomic.Int32

var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

// A spinPolicy decides how long to spin and when to yield, from how earlier waits went.
type spinPolicy struct {
	adaptive              bool
	budget                time.Duration // idle time before a poller parks
	quickWaits, longWaits uint32        // since each last changed the budget
	relayed, direct       int           // hot sources that do and do not depend on other goroutines
	coreSharing

	procs      int // GOMAXPROCS, as of the last tick
	checksLeft int // see runQueueChecks
	runnable   runnableCount
}

func newSpinPolicy(spin time.Duration) spinPolicy {
	p := spinPolicy{adaptive: spin < 0, budget: spin, procs: runtime.GOMAXPROCS(0)}
	if p.adaptive {
		p.budget = maxSpin
	}
	return p
}

// waited adapts the budget to a poller's wait of d, spinning and sleeping together.
func (p *spinPolicy) waited(d time.Duration) {
	if !p.adaptive {
		return
	}
	budget := p.budget + time.Duration(p.quickWaits)*quickWaitCredit
	if d <= worthSpinning {
		budget *= 2
	} else {
		budget /= 2
		p.longWaits++
	}
	if p.longWaits == longWaitsBeforeReset {
		budget, p.longWaits = maxSpin, 0
	}
	p.budget, p.quickWaits = min(max(budget, minSpin), maxSpin), 0
}

// spun records a spin that found work after d.
func (p *spinPolicy) spun(d time.Duration) {
	p.noYieldSpin = min(p.noYieldSpin+d, maxNoYieldSpin)
	if d < wakeCost {
		p.quickWaits++
	} else {
		p.waited(d)
	}
}

// shortOfThreads reports whether this process has more engines at work than Go
// runs at once.
func (p *spinPolicy) shortOfThreads() bool { return int(awakeEngines.Load()) > p.procs }

// goroutinesWait reports whether goroutines are waiting for a thread.
func (p *spinPolicy) goroutinesWait() bool {
	if p.runnable.read() == 0 {
		p.checksLeft = max(p.checksLeft-1, 0)
		return false
	}
	p.checksLeft = runQueueChecks
	return true
}

// A yield says whom a spinner should make way for.
type yield uint8

const (
	toGoroutines yield = 1 << iota
	toProcesses
)

// A spinner is the state of one run of [Engine.spin]. Its zero value spins for the policy's
// budget.
type spinner struct {
	short      bool // it spins for shortSpin at most
	background bool // it is the background goroutine's
	effort     int
	yielded    bool          // the core, in this run
	progressed bool          // since the last check
	last       time.Duration // time of the last check
	idle       time.Duration
	worked     time.Duration // spent moving messages since the last yield
	probed     time.Duration // idle time at the last probe
}

// step accounts for one turn, and reports whether it is time for a check.
func (s *spinner) step(p *spinPolicy, progressed bool, effort int) bool {
	s.effort += effort
	if progressed {
		s.progressed = true
		s.effort += 2 * kernelEffort // it may have copied a great deal
	} else if p.crowded > 0 || p.checksLeft > 0 || p.budget == 0 || p.relayed > 0 || p.shortOfThreads() {
		return true
	}
	return s.effort >= checkEffort
}

// check reads the clock, and says whom to yield to and whether to go on spinning.
func (s *spinner) check(p *spinPolicy) (y yield, more bool) {
	t := now()
	first := s.last == 0
	if !first {
		s.idle += min(t-s.last, maxStep)
	}
	if s.progressed && !first {
		s.worked += min(t-max(s.last, p.lastYieldEnd), maxWorkStep)
		p.workTime = max(p.workTime, min(s.worked, slowYield))
	}
	s.last, s.effort = t, 0
	if s.progressed {
		p.spun(s.idle)
		s.progressed, s.idle, s.probed = false, 0, 0
		if p.crowded == 0 {
			return 0, true
		}
	}

	noYield := t < p.noYieldUntil
	limit := p.budget
	if s.short {
		limit = min(limit, shortSpin)
	}
	if noYield && p.adaptive {
		limit = min(limit, p.noYieldSpin)
	}
	// A relayed source needs Go's network poller, which runs only on an idle thread.
	if p.adaptive && p.relayed > 0 {
		limit = min(limit, wakeCost)
		if p.direct == 0 {
			limit = 0
		}
	}
	if s.idle >= limit {
		p.noYieldSpin -= p.noYieldSpin / 32
		return 0, false
	}

	probe := s.idle-s.probed >= probeInterval
	if probe {
		s.probed = s.idle
	}
	if p.crowded > 0 && s.yielded && t-p.lastYieldEnd < yieldGap {
		return 0, true
	}
	// The background goroutine does not probe, nor does an adaptive spin while yielding has stopped: both end soon.
	if p.crowded > 0 || probe && !s.background && (!noYield || !p.adaptive) {
		y |= toProcesses
		s.yielded, s.worked = true, 0
	}
	// If Go has an idle thread, Gosched wakes it, and it takes a core from a peer. So the spinner
	// asks first whether any goroutine would gain.
	if (first && p.crowded == 0 || probe || p.checksLeft > 0) && p.goroutinesWait() || p.shortOfThreads() {
		y |= toGoroutines
	}
	return y, true
}
