package progress

import (
	"context"
	"sync"
)

// A Group lets one goroutine wait on any number of engines, polling them all.
// Its methods take the engines' locks themselves, unless they say otherwise.
type Group struct {
	one     bool
	engines []*Engine
	waiters []*Waiter // one for each engine, then spare ones
	wake    chan struct{}
}

var groups = sync.Pool{New: func() any { return &Group{wake: make(chan struct{}, 1)} }}

// NewGroup returns an empty group. If one is set, a single event will satisfy
// it. Release must follow.
func NewGroup(one bool) *Group {
	g := groups.Get().(*Group)
	g.one = one
	return g
}

// Release takes back a group to whose waiters nothing refers any more.
func (g *Group) Release() {
	clear(g.engines)
	g.engines = g.engines[:0]
	groups.Put(g)
}

// Waiter returns the group's waiter on e, whose lock the caller holds. It needs
// nothing at first.
func (g *Group) Waiter(e *Engine) *Waiter {
	for i, known := range g.engines {
		if known == e {
			return g.waiters[i]
		}
	}
	if len(g.waiters) == len(g.engines) {
		g.waiters = append(g.waiters, &Waiter{wake: g.wake, group: g})
	}
	w := g.waiters[len(g.engines)]
	w.Need, w.one, w.since = 0, g.one, e.ticks
	g.engines = append(g.engines, e)
	return w
}

// Has reports whether w, which may be nil, is one of the group's waiters.
func (g *Group) Has(w *Waiter) bool { return w != nil && w.group == g }

// Wait reports true once every waiter has had all its events. It reports false
// once one of them has stopped counting, or ctx has ended.
func (g *Group) Wait(ctx context.Context) bool {
	// The wait on each engine also polls the others, and ends if one of their waiters stops counting.
	for i, e := range g.engines {
		w := g.waiters[i]
		e.Lock()
		e.Wait(ctx, w)
		complete := w.Need == 0
		e.Unlock()
		if !complete {
			return false
		}
	}
	return true
}

// spansEngines reports whether w belongs to a group of several engines.
func (w *Waiter) spansEngines() bool { return w.group != nil && len(w.group.engines) > 1 }

// pollOthers gives a turn to each engine but e. That includes those on which the group
// awaits nothing more, since the events on e may depend on them.
func (g *Group) pollOthers(e *Engine, w *Waiter) (progressed bool) {
	g.visitOthers(e, w, func(other *Engine, _ *Waiter) {
		busy, _ := other.pollOnce()
		progressed = progressed || busy
	})
	return progressed
}

// park parks w, the waiter on e, and the group's other waiters on their engines. They share one
// channel, so any engine can wake the goroutine.
func (g *Group) park(ctx context.Context, e *Engine, w *Waiter) {
	g.visitOthers(e, w, func(other *Engine, w *Waiter) { other.beginPark(w, false) })
	if w.Need > 0 {
		e.park(ctx, w, false)
	}
	g.visitOthers(e, w, func(other *Engine, w *Waiter) {
		other.endPark(w)
		other.wakeNextPoller(true)
	})
}

// visitOthers calls f for each engine but e, under that engine's lock. If a waiter there has
// stopped counting, so does w, the waiter on e. The caller holds e's lock, which is released
// meanwhile: nobody holds two engines' locks at once.
func (g *Group) visitOthers(e *Engine, w *Waiter, f func(*Engine, *Waiter)) {
	stopped := false
	e.Unlock()
	for i, other := range g.engines {
		if other != e {
			other.Lock()
			f(other, g.waiters[i])
			stopped = stopped || g.waiters[i].Need < 0
			other.Unlock()
		}
	}
	e.Lock()
	if stopped {
		w.Need = stoppedCounting
	}
}
