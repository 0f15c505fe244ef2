package core

import (
	"sync"

	"github.com/tagwire/tagwire/tl"
)

// A runner makes the calls that may block, which must not be made under the worker's lock.
type runner interface {
	// run calls slow without the lock, and after that then, unless it is nil, with the lock.
	run(slow, then func())
	// wait returns when all such calls have. Its caller does not hold the lock.
	wait()
}

// goroutines is the runner outside tests. Each call has a goroutine of its own, so that
// one that blocks delays no other.
type goroutines struct {
	lock    sync.Locker
	running sync.WaitGroup
}

func (g *goroutines) run(slow, then func()) {
	g.running.Go(func() {
		slow()
		if then != nil {
			g.lock.Lock()
			defer g.lock.Unlock()
			then()
		}
	})
}

func (g *goroutines) wait() { g.running.Wait() }

// closeLink closes a link that uses no operation's buffer.
func (w *Worker) closeLink(link tl.Link) {
	w.background.run(func() { _ = link.Close() }, nil) // nothing that is still wanted is on it
}
