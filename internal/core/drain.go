package core

import (
	"fmt"
	"slices"
	"time"
)

// A peer that exits ends all of a session's links, but not in the order of its frames. So a
// session with rails that loses one path, and cannot replace it, drains the others before it fails: it takes in
// what still arrives, and sends only heartbeats.

// drainTime is how long a draining session waits for another frame.
const drainTime = time.Second

func (sess *Session) draining() bool { return sess.rails.loss != nil }

// losePrimary handles the end of the primary path's link.
func (sess *Session) losePrimary(cause error) {
	if sess.recovery != nil {
		sess.losePath(sess.primary, cause)
		return
	}
	if len(sess.rails.paths) == 0 || sess.in.announced.Len() == 0 {
		sess.Fail(cause)
		return
	}
	sess.worker.Remove(&sess.primary.entry)
	sess.rails.primaryLost = true
	sess.startDrain(cause)
}

// loseRail handles the end of a rail's link.
func (sess *Session) loseRail(p *path, cause error) {
	rs := &sess.rails
	sess.worker.closeLink(p.detach())
	rs.paths = slices.DeleteFunc(rs.paths, func(other *path) bool { return other == p })
	switch {
	case rs.primaryLost && len(rs.paths) == 0:
		sess.Fail(rs.loss)
	case sess.draining():
	case !p.rail.open || sess.closing.sentAck: // nothing that this side waits for was on it
		sess.worker.config.Logger.Debug("rail dropped", "peer", sess.peer, "rail", p.rail.name, "error", cause)
	case sess.recovery != nil:
		sess.losePath(p, cause)
	default:
		sess.startDrain(fmt.Errorf("the rail %s is lost: %w", p.rail.name, cause))
	}
}

func (sess *Session) startDrain(cause error) {
	sess.rails.loss = cause
	if sess.rails.drainTimer == nil {
		sess.rails.drainTimer = time.AfterFunc(drainTime, sess.endDrain)
	}
}

// endDrain fails the session if its paths have been quiet. It takes the lock itself.
func (sess *Session) endDrain() {
	sess.worker.Lock()
	defer sess.worker.Unlock()
	rs := &sess.rails
	// If this process has been held up, frames may have arrived that nobody has polled for.
	for _, p := range sess.paths() {
		if p.link != nil && (p.rail != nil || !rs.primaryLost) {
			p.pollNow()
		}
	}
	switch {
	case sess.ended != nil:
	case rs.busy:
		rs.busy = false
		rs.drainTimer.Reset(drainTime)
		sess.worker.HandOff()
	default:
		sess.sendAbort(rs.loss)
		sess.Fail(rs.loss)
	}
}
