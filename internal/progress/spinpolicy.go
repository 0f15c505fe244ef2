package progress

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// An adaptive spin lasts from minSpin to maxSpin. Sleeping and waking usually take about
	// minSpin. On a busy virtual machine they can take nearly maxSpin, and two peers that spun for
	// less would each be asleep whenever the other answers.
	minSpin = 25 * time.Microsecond
	maxSpin = 2 * time.Millisecond
	// briefSpin bounds the spin of the background goroutine, and of a wait on several engines.
	briefSpin = 50 * time.Microsecond

	// checkEffort is the effort between two checks of the clock and the context.
	checkEffort = 512
	// probeInterval is how often an idle spinner yields its core, to find out whether another
	// process wants it.
	probeInterval = 20 * time.Microsecond
	// A yield that takes contendedYield has let another thread run. The core then counts as
	// crowded.
	contendedYield = 2 * time.Microsecond
	// A yield that takes slowYield has given a whole time slice to a thread that computes. It is
	// then better to sleep than to yield, because the kernel runs a thread that wakes first, and
	// one that yields last.
	slowYield = 2 * time.Millisecond
	// To count as slow, a yield must also last slowYieldFactor times as long as this thread has
	// lately run between yields. Otherwise the cause may be many ranks that each run as briefly.
	slowYieldFactor = 16
	// A hypervisor can make any single yield slow. So a slow yield adds slowYieldWeight to a
	// score, every yield takes one off, and yielding stops only when the score exceeds
	// slowYieldWeight.
	slowYieldWeight = 4
	// After quickYieldsToClear quick yields in a row, the core no longer counts as crowded.
	quickYieldsToClear = 16
	// yieldGap is the least time between two yields on a crowded core. After a yield every thread
	// on this core has run, so the awaited message must come from another core. A short spin for
	// it is cheaper than letting them all run again.
	yieldGap = 5 * time.Microsecond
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
	adaptive        bool
	budget          time.Duration // idle time before a poller parks
	procs           int           // GOMAXPROCS, as of the last tick
	crowded         int           // above zero while other threads want this core
	slowYields      int           // a score; see slowYieldWeight
	relayed, direct int           // hot sources that do and do not depend on other goroutines
	noYieldUntil    time.Duration
	resumed         time.Duration // when the last yield ended; zero if yields have stopped since
	turn            time.Duration // the longest of the last few runs between yields
}

func newSpinPolicy(spin time.Duration) spinPolicy {
	p := spinPolicy{adaptive: spin < 0, budget: spin, procs: runtime.GOMAXPROCS(0)}
	if p.adaptive {
		p.budget = maxSpin
	}
	return p
}

// slept adapts the budget after a poller stopped spinning and then slept for d.
func (p *spinPolicy) slept(d time.Duration) {
	switch {
	case !p.adaptive:
	case d < maxSpin:
		p.budget = min(2*p.budget, maxSpin)
	default:
		p.budget = max(p.budget/2, minSpin)
	}
}

// yielded records a yield of the core that took d.
func (p *spinPolicy) yielded(d time.Duration) {
	t := now()
	if p.resumed != 0 {
		p.turn = max(min(t-d-p.resumed, slowYield/2), p.turn-p.turn/8)
	}
	p.resumed, p.slowYields = t, max(p.slowYields-1, 0)
	switch {
	case d >= max(slowYield, slowYieldFactor*p.turn):
		p.slowYields = min(p.slowYields+slowYieldWeight, 2*slowYieldWeight)
		if p.slowYields > slowYieldWeight {
			p.crowded, p.resumed, p.noYieldUntil = 0, 0, t+min(8*d, 100*time.Millisecond)
		}
	case d >= contendedYield:
		p.crowded, p.slowYields = quickYieldsToClear, 0 // a thread that computes is not so brief
	case p.crowded > 0:
		p.crowded--
	}
}

// shortOfThreads reports whether this process has more engines at work than Go
// runs at once.
func (p *spinPolicy) shortOfThreads() bool { return int(awakeEngines.Load()) > p.procs }

// A yield says whom a spinner should make way for.
type yield uint8

const (
	toGoroutines yield = 1 << iota
	toProcesses
)

// A spinner is the state of one run of [Engine.spin]. Its zero value spins for the policy's
// budget.
type spinner struct {
	brief      bool // it spins for briefSpin at most
	effort     int
	yielded    bool          // the core, in this run
	progressed bool          // since the last check
	last       time.Duration // time of the last check
	idle       time.Duration
	probed     time.Duration // idle time at the last probe
}

// step accounts for one turn, and reports whether it is time for a check.
func (s *spinner) step(p *spinPolicy, progressed bool, effort int) bool {
	s.effort += effort
	if progressed {
		s.progressed = true
		s.effort += 2 * kernelEffort // it may have copied a great deal
	} else if p.crowded > 0 || p.budget == 0 || p.relayed > 0 || p.shortOfThreads() {
		return true
	}
	return s.effort >= checkEffort
}

// check reads the clock, and says whom to yield to and whether to go on spinning.
func (s *spinner) check(p *spinPolicy) (y yield, more bool) {
	t := now()
	if s.last != 0 {
		s.idle += min(t-s.last, maxStep)
	}
	s.last, s.effort = t, 0
	if s.progressed {
		s.progressed, s.idle, s.probed = false, 0, 0
		if p.crowded == 0 {
			return 0, true
		}
	}

	noYield := t < p.noYieldUntil
	limit := p.budget
	if s.brief {
		limit = min(limit, briefSpin)
	}
	if noYield && p.adaptive {
		limit = minSpin
	}
	// A relayed source needs Go's network poller, which runs only on an idle thread.
	if p.adaptive && p.relayed > 0 {
		limit = min(limit, minSpin)
		if p.direct == 0 {
			limit = 0
		}
	}
	if s.idle >= limit {
		return 0, false
	}

	probe := s.idle-s.probed >= probeInterval
	if probe {
		s.probed = s.idle
	}
	if p.crowded > 0 && s.yielded && t-p.resumed < yieldGap {
		return 0, true
	}
	// While yields are slow, an adaptive spin is about to sleep and need not probe. A fixed one must.
	if p.crowded > 0 || probe && (!noYield || !p.adaptive) {
		y |= toProcesses
		s.yielded = true
	}
	// If Go has an idle thread, Gosched wakes it, and it takes a core from a peer. If Go
	// has none, Gosched is cheap, and other goroutines cannot run without it.
	if p.procs == 1 || p.shortOfThreads() {
		y |= toGoroutines
	}
	return y, true
}
