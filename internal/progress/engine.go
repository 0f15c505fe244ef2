package progress

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tagwire/tagwire/internal/sys/race"
)

// An Engine drives a set of sources. Unless a method says otherwise, its caller
// holds the engine's lock.
//
// The zero Engine is only a lock: nothing may be added to it or wait on it.
type Engine struct {
	mutex
	sources
	waiters
	tasks
	callerHabits
	polls
	policy spinPolicy

	open   bool // from New until Close
	polled bool // a caller has polled since the last tick or hand-off
	asleep bool // see the package comment
	ticks  uint64
	clock  time.Duration // see Now

	// listening is set on falling asleep. The first Wake clears it and kicks the
	// background goroutine.
	listening atomic.Bool
	events    *eventSet
	watcher   sync.Once // started with the first descriptor
	timer     *time.Timer
	interval  time.Duration // that the timer was last set to
	kicks     chan struct{}
	stop      chan struct{}
	running   sync.WaitGroup
	audit     audit
}

// New starts an engine. A wait polls for spin before it parks; a negative spin
// adapts to how long waits turn out to be.
func New(spin time.Duration) (*Engine, error) {
	e := &Engine{
		open:     true,
		policy:   newSpinPolicy(spin),
		clock:    now(),
		interval: tick,
		timer:    time.NewTimer(tick),
		audit:    audit{timerSet: true},
		kicks:    make(chan struct{}, 1),
		stop:     make(chan struct{}),
	}
	var err error
	e.events, err = newEventSet()
	if err != nil {
		return nil, err
	}
	awakeEngines.Add(1)
	e.running.Go(e.background)
	return e, nil
}

// Close stops the engine's goroutines. The caller has removed every source and
// does not hold the lock, which stays usable.
func (e *Engine) Close() {
	close(e.stop)
	e.events.interrupt()
	e.running.Wait()

	e.Lock()
	defer e.Unlock()
	e.open = false
	e.endBriefParks()
	e.FinishTasks()
	e.timer.Stop()
	e.events.close()
	if !e.asleep {
		e.asleep = true
		awakeEngines.Add(-1)
	}
}

// Now returns the time on a coarse clock, which may be a few ticks slow. The background
// goroutine keeps that clock, so while the engine is asleep Now reads the real one.
func (e *Engine) Now() time.Duration {
	if e.asleep {
		return now()
	}
	return e.clock
}

// Since returns how long ago Now returned t. It needs no lock.
func Since(t time.Duration) time.Duration { return now() - t }

// Unlock releases the engine's lock.
func (e *Engine) Unlock() {
	if race.Enabled {
		e.checkInvariants()
	}
	e.unlock()
}

// yieldLock lets goroutines that want the lock have it, and takes it back.
func (e *Engine) yieldLock() {
	e.Unlock()
	// A goroutine that is spinning in Lock gets it within this loop. One that sleeps
	// there has been queued on this thread, and needs the Gosched.
	for range 256 {
		if !e.wanted() {
			e.Lock()
			return
		}
	}
	runtime.Gosched()
	e.Lock()
}
