package progress

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// groupSpin is how long a group of several engines polls in vain before it parks.
const groupSpin = 50 * time.Microsecond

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
	if len(g.engines) == 1 {
		e, w := g.engines[0], g.waiters[0]
		e.Lock()
		e.Wait(ctx, w)
		complete := w.Need == 0
		e.Unlock()
		return complete
	}
	for idleSince := now(); ; {
		progressed, need := g.poll()
		switch {
		case need <= 0 || ctx.Err() != nil:
			return need == 0
		case progressed:
			idleSince = now()
		case now()-idleSince < groupSpin:
			runtime.Gosched()
		default:
			g.park(ctx, need)
			idleSince = now()
		}
	}
}

// poll gives each engine a turn and returns how many still have events to come,
// or -1 if the wait was cut short. It polls those that have none as well, since
// the others may depend on them.
func (g *Group) poll() (progressed bool, need int) {
	for i, e := range g.engines {
		e.Lock()
		progressed = e.Poll() || progressed
		need = tally(need, g.waiters[i])
		e.Unlock()
	}
	return progressed, need
}

func tally(need int, w *Waiter) int {
	if need < 0 || w.Need < 0 {
		return -1
	}
	return need + min(w.Need, 1)
}

// park sleeps until the tally is no longer was, or a little earlier.
func (g *Group) park(ctx context.Context, was int) {
	need := 0
	for i, e := range g.engines {
		e.Lock()
		need = tally(need, g.waiters[i])
		e.enlist(g.waiters[i])
		e.Unlock()
	}
	if need == was {
		select {
		case <-g.wake:
		case <-ctx.Done():
		}
	}
	for i, e := range g.engines {
		e.Lock()
		e.dismiss(g.waiters[i])
		e.Unlock()
	}
}
