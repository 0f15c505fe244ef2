package collectives

import "github.com/tagwire/tagwire/tagmatch"

// noteAnySource comes before an any-source receive or probe. It takes the lock itself.
func (c *Comm) noteAnySource() {
	c.job.lock()
	defer c.job.unlock()
	if !c.usesAnySource.Swap(true) {
		c.watchSenders()
	}
}

// failAnySource fails the any-source receives that no message has matched, now and from now on.
func (c *Comm) failAnySource(err error) {
	c.noSenders = true
	for _, scope := range c.scopes() {
		scope.EndSource(tagmatch.PeerID{}, err)
	}
}

// watchSenders stays connected to some other rank for as long as there is one, so
// that an any-source receive cannot outlast all its possible senders unawares.
func (c *Comm) watchSenders() {
	if !c.usesAnySource.Load() || c.noSenders || c.closed || c.Size() == 1 {
		return
	}
	for i := 1; i < c.Size(); i++ {
		if rank := (c.rank + i) % c.Size(); !c.left[rank] && c.endpointLocked(rank).Context().Err() == nil {
			return
		}
	}
	c.messages.Schedule(c.job.locked(func() { // a death that has just been seen is the better reason
		if !c.noSenders {
			c.failAnySource(errAllGone)
		}
	}))
}
