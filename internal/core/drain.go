package core

import (
	"fmt"
	"slices"
	"time"
)

// A peer that exits ends all of a session's links, but not in the order of its frames. So a
// session with rails that loses one path drains the others before it fails: it takes in
// what still arrives, and sends only heartbeats.

// drainTime is how long a draining session waits for another frame.
const drainTime = time.Second

func (c *Session) draining() bool { return c.rails.loss != nil }

// losePrimary handles the end of the primary path's link.
func (c *Session) losePrimary(cause error) {
	if len(c.rails.paths) == 0 || c.in.announced.Len() == 0 {
		c.Fail(cause)
		return
	}
	c.worker.Remove(&c.primary.entry)
	c.rails.primaryLost = true
	c.startDrain(cause)
}

// loseRail handles the end of a rail's link.
func (c *Session) loseRail(p *path, cause error) {
	rs := &c.rails
	c.worker.closeLink(p.detach())
	rs.paths = slices.DeleteFunc(rs.paths, func(other *path) bool { return other == p })
	switch {
	case rs.primaryLost && len(rs.paths) == 0:
		c.Fail(rs.loss)
	case c.draining():
	case !p.rail.open || c.closing.sentAck: // nothing that this side waits for was on it
		c.worker.config.Logger.Debug("rail dropped", "peer", c.peer, "rail", p.rail.name, "error", cause)
	default:
		c.startDrain(fmt.Errorf("the rail %s is lost: %w", p.rail.name, cause))
	}
}

func (c *Session) startDrain(cause error) {
	c.rails.loss = cause
	if c.rails.drainTimer == nil {
		c.rails.drainTimer = time.AfterFunc(drainTime, c.endDrain)
	}
}

// endDrain fails the session if its paths have been quiet. It takes the lock itself.
func (c *Session) endDrain() {
	c.worker.Lock()
	defer c.worker.Unlock()
	rs := &c.rails
	// If this process has been held up, frames may have arrived that nobody has polled for.
	for _, p := range c.paths() {
		if p.link != nil && (p.rail != nil || !rs.primaryLost) {
			p.pollNow()
		}
	}
	switch {
	case c.ended != nil:
	case rs.busy:
		rs.busy = false
		rs.drainTimer.Reset(drainTime)
		c.worker.HandOff()
	default:
		c.sayAbort(rs.loss)
		c.Fail(rs.loss)
	}
}
