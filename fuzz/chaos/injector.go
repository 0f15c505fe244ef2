package main

import (
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// An injector carries out a rank's strike from within its process, which can aim at a
// call far shorter than a message to another process would take. It also notices
// when the machine starves the process.
type injector struct {
	rank   int
	strike strike // zero once it is due
	phase  atomic.Pointer[phase]
	stops  atomic.Int32 // odd while a stop is under way
	due    sync.WaitGroup
}

func newInjector(rank int, p plan) *injector {
	f := &injector{rank: rank, strike: p.Strikes[rank]}
	time.Sleep(time.Microsecond) // the first timer opens the descriptors that the runtime keeps
	go f.watch(p.Liveness)
	return f
}

// enter says that the rank is about to begin a phase, or a step of the traffic.
func (f *injector) enter(p phase, step int) {
	f.phase.Store(&p)
	if p == working && step == steps-1 {
		f.await() // or the traffic might be over before the strike falls
	}
	s := f.strike
	if s.Phase != p || p == working && s.Step != step {
		return
	}
	f.strike = strike{}
	running := make(chan struct{})
	f.due.Go(func() {
		close(running)
		sleepExactly(s.Delay)
		f.inject(s)
	})
	<-running
}

func (f *injector) inject(s strike) {
	event{Rank: f.rank, Kind: struck, Harm: s.Harm, Phase: *f.phase.Load()}.report()
	switch {
	case s.Harm == reset:
		for _, gap := range s.Gaps {
			sleepExactly(gap)
			resetConnections(meetingAddress)
		}
	case s.Harm.cutsLinks():
		_, _ = os.Stdin.Read(make([]byte, 1)) // the round closes it once it has cut the links
	default:
		f.harmProcess(s.Harm)
	}
}

func (f *injector) harmProcess(h harm) {
	f.stops.Add(1)
	start := time.Now()
	harmSelf(h)
	event{Rank: f.rank, Kind: woke, Length: time.Since(start)}.report()
	f.stops.Add(1)
}

// await returns when a strike that is due has passed.
func (f *injector) await() { f.due.Wait() }

// watch reports the gaps in this process's running that are a good part of the
// liveness limit, other than those of its strike.
func (f *injector) watch(liveness time.Duration) {
	last, stops := time.Now(), f.stops.Load()
	for {
		time.Sleep(liveness / 20)
		now, stopsNow := time.Now(), f.stops.Load()
		if gap := now.Sub(last); gap > liveness/3 && stopsNow == stops && stops%2 == 0 {
			event{Rank: f.rank, Kind: stalled, Length: gap}.report()
		}
		last, stops = now, stopsNow
	}
}
