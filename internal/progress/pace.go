package progress

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// An adaptive spin lasts between these. Sleeping and waking take about as
	// long as the shorter. On a busy virtual machine they can take nearly the
	// longer, and two peers that spin for less would go on waking each other.
	minSpin = 25 * time.Microsecond
	maxSpin = 2 * time.Millisecond
	// briefSpin bounds the spin of the background goroutine, and of a wait on several engines.
	briefSpin = 50 * time.Microsecond

	// lookEffort is the effort between two looks at the clock and the context.
	lookEffort = 512
	// probeEvery is how often an idle spinner offers its core to find out
	// whether another process wants it.
	probeEvery = 20 * time.Microsecond
	// A yield that takes this long has let another thread run.
	contendedYield = 2 * time.Microsecond
	// One that takes this long has given a whole time slice to a thread that
	// computes. Against those it is better to sleep: the kernel favours a
	// thread that wakes, and puts one that yields last.
	hoggedYield = 2 * time.Millisecond
	// It must also take hoggedShare times as long as this thread's own recent turns:
	// several ranks that do just as much add up to a time slice too.
	hoggedShare = 16
	// A hypervisor can make any one yield that long, so each counts hogWeight,
	// each other yield takes one off, and it takes more than hogWeight to act.
	hogWeight = 4
	// crowdMemory is how many quick yields in a row show that the crowd is gone.
	crowdMemory = 16
	// Once a yield has given everybody on a crowded core a turn, what is still missing
	// must come from another core. overstay is how long that is waited for, about one
	// turn there, since the next yield costs a turn of everybody here.
	overstay = 5 * time.Microsecond
	// maxStep bounds what one look adds to a spinner's idle time, so that time
	// in which others ran does not count as spinning.
	maxStep = 8 * time.Microsecond
)

// awakeEngines counts the engines of this process that are not asleep.
var awakeEngines atomic.Int32

var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

// A pace is what an engine has learnt about how to wait on this machine.
type pace struct {
	adaptive        bool
	budget          time.Duration // idle time before a poller parks
	procs           int           // GOMAXPROCS, as of the last tick
	crowded         int           // above zero while other threads want this core
	hogs            int
	relayed, direct int // hot sources that do and do not depend on other goroutines
	noYieldUntil    time.Duration
	resumed         time.Duration // when the last yield ended; zero if yields have stopped since
	turn            time.Duration // the longest of the last few spells between yields
}

func newPace(spin time.Duration) pace {
	p := pace{adaptive: spin < 0, budget: spin, procs: runtime.GOMAXPROCS(0)}
	if p.adaptive {
		p.budget = maxSpin
	}
	return p
}

// slept learns from a poller that gave up and then slept for d.
func (p *pace) slept(d time.Duration) {
	switch {
	case !p.adaptive:
	case d < maxSpin:
		p.budget = min(2*p.budget, maxSpin)
	default:
		p.budget = max(p.budget/2, minSpin)
	}
}

// yielded learns from a yield of the core that took d.
func (p *pace) yielded(d time.Duration) {
	t := now()
	if p.resumed != 0 {
		p.turn = max(min(t-d-p.resumed, hoggedYield/2), p.turn-p.turn/8)
	}
	p.resumed, p.hogs = t, max(p.hogs-1, 0)
	switch {
	case d >= max(hoggedYield, hoggedShare*p.turn):
		if p.hogs = min(p.hogs+hogWeight, 2*hogWeight); p.hogs > hogWeight {
			p.crowded, p.resumed, p.noYieldUntil = 0, 0, t+min(8*d, 100*time.Millisecond)
		}
	case d >= contendedYield:
		p.crowded, p.hogs = crowdMemory, 0 // a thread that computes is not so brief
	case p.crowded > 0:
		p.crowded--
	}
}

// shortOfThreads reports whether this process has more engines at work than Go
// runs at once.
func (p *pace) shortOfThreads() bool { return int(awakeEngines.Load()) > p.procs }

// A yield says whom a spinner should make way for.
type yield uint8

const (
	toGoroutines yield = 1 << iota
	toProcesses
)

// A spinner follows one spell of polling. Its zero value spins for the pace's
// budget.
type spinner struct {
	brief      bool // it spins for briefSpin at most
	effort     int
	yielded    bool          // the core, in this spell
	progressed bool          // since the last look
	last       time.Duration // time of the last look
	idle       time.Duration
	probed     time.Duration // idle time at the last probe
}

// step accounts for one turn, and reports whether it is time for a look.
func (s *spinner) step(p *pace, progressed bool, effort int) bool {
	s.effort += effort
	if progressed {
		s.progressed = true
		s.effort += 2 * kernelEffort // it may have copied a great deal
	} else if p.crowded > 0 || p.budget == 0 || p.relayed > 0 || p.shortOfThreads() {
		return true
	}
	return s.effort >= lookEffort
}

// look reads the clock, and says whom to yield to and whether to spin on.
func (s *spinner) look(p *pace) (y yield, more bool) {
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

	hogged := t < p.noYieldUntil
	limit := p.budget
	if s.brief {
		limit = min(limit, briefSpin)
	}
	if hogged && p.adaptive {
		limit = minSpin
	}
	// A spinner holds a thread, and Go looks at the network only on one that is idle.
	if p.adaptive && p.relayed > 0 {
		limit = min(limit, minSpin)
		if p.direct == 0 {
			limit = 0
		}
	}
	if s.idle >= limit {
		return 0, false
	}

	probe := s.idle-s.probed >= probeEvery
	if probe {
		s.probed = s.idle
	}
	if p.crowded > 0 && s.yielded && t-p.resumed < overstay {
		return 0, true
	}
	// Among hogs an adaptive spin is about to sleep, but a fixed one must yield.
	if p.crowded > 0 || probe && (!hogged || !p.adaptive) {
		y |= toProcesses
		s.yielded = true
	}
	// With a thread to spare, Gosched wakes it, which takes a core from a peer
	// and helps nobody. With a single thread it is cheap and the only way in
	// which the program's other goroutines get to run.
	if p.procs == 1 || p.shortOfThreads() {
		y |= toGoroutines
	}
	return y, true
}
