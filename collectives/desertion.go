package collectives

import (
	"errors"

	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/tagmatch"
)

// postedAnySource follows the posting of an any-source receive or probe.
func (c *Comm) postedAnySource() {
	if !c.usesAnySource {
		c.usesAnySource = true
		c.keepWatch()
	}
	if c.deserted != nil {
		c.desert(c.deserted)
	}
}

// desert fails the any-source receives that no message has matched, now and from
// now on.
func (c *Comm) desert(err error) {
	c.deserted = err
	(*desertion)(c).resume()
}

// A desertion is a communicator as the task of failing those receives. If the
// other ranks have merely gone, it lets what this one has sent itself arrive first.
type desertion Comm

func (d *desertion) resume() {
	c := (*Comm)(d)
	if own := c.conns[c.rank]; own != nil && !c.closed && errors.Is(c.deserted, errAllGone) && own.Looping() {
		c.world.requeue(d)
		return
	}
	c.hub.FailReceives(func(sel tagmatch.Selector) bool {
		_, named := sel.Source()
		return !named && peer.Within(sel, c.base, contextMask)
	}, c.deserted)
}

// keepWatch stays connected to some other rank for as long as there is one, so
// that an any-source receive cannot outlast all its possible senders unawares.
func (c *Comm) keepWatch() {
	if c.deserted != nil || c.Size() == 1 {
		return
	}
	for i := 1; i < c.Size(); i++ {
		if rank := (c.rank + i) % c.Size(); !c.left[rank] && c.conn(rank).Context().Err() == nil {
			return
		}
	}
	c.world.later(func() { // a death that has just been seen is the better reason
		if c.deserted == nil {
			c.desert(errAllGone)
		}
	})
}
