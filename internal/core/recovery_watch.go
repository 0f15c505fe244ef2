package core

import (
	"errors"
	"fmt"
	"time"
)

// A path can fail in silence, and the heartbeats of an idle session are far apart. So while a session
// that can outlive its paths has traffic, a quicker timer watches it. A side that has received
// anything answers on every path at each tick. A side that expects traffic asks for such answers,
// and looks for a new link if a path brings none.

const (
	watchPeriod = 200 * time.Millisecond
	// stallTicks is how long a path may be silent.
	stallTicks = 5
	// lastAckTicks is how long a close waits on one link for its last Ack.
	lastAckTicks = 5
	// idleStallBeats is how many heartbeats an idle session may miss.
	idleStallBeats = 3
)

var errSilent = errors.New("it has fallen silent")

// A watcher holds a worker's watched sessions, and their timer, which runs only while there are any.
type watcher struct {
	sessions list[Session]
	timer    *time.Timer
	running  bool
}

// watch is what the watcher keeps for one session.
type watch struct {
	node        node[Session] // in watcher.sessions
	traffic     bool          // the peer has sent something that is to be answered at the next tick
	probing     bool          // the next Ack asks for an answer
	lastAckWait int           // in ticks; see Session.awaitLastAck
}

// asksForAnswer returns the third word of an Ack.
func (w *watch) asksForAnswer() uint64 {
	if w.probing {
		return 1
	}
	return 0
}

// watchPaths has the session watched, until it has no traffic.
func (sess *Session) watchPaths() {
	if sess.recovery.node.in == nil {
		sess.worker.startWatching(sess)
	}
}

func (sess *Session) noteTraffic() {
	sess.recovery.traffic = true
	sess.watchPaths()
}

func (w *Worker) startWatching(sess *Session) {
	k := &w.watcher
	k.sessions.push(&sess.recovery.node)
	switch {
	case k.timer == nil:
		k.timer = time.AfterFunc(watchPeriod, w.watchTick)
	case !k.running:
		k.timer.Reset(watchPeriod)
	}
	k.running = true
}

// watchTick takes the lock itself.
func (w *Worker) watchTick() {
	w.Lock()
	defer w.Unlock()
	k := &w.watcher
	for _, sess := range k.sessions.appendTo(nil) {
		sess.watchTick()
	}
	k.running = !k.sessions.empty()
	if k.running {
		k.timer.Reset(watchPeriod)
	}
}

func (sess *Session) watchTick() {
	rc := sess.recovery
	if sess.closing.sentAck && sess.closing.gotAck {
		sess.awaitLastAck()
		return
	}
	_, linked := sess.primary.link.(*resumableLink)
	traffic := rc.traffic
	rc.traffic, rc.probing = false, sess.expectsTraffic()
	if !linked || !traffic && !rc.probing {
		rc.node.leave()
		rc.stream.Shrink()
		return
	}
	for _, p := range sess.paths() {
		if rc.probing && sess.inputPaused == 0 && (p.rail == nil || p.rail.open) {
			p.quiet++
		}
		if traffic && p.rail != nil {
			p.sendRailHeartbeat()
		}
	}
	if sess.gotCredit {
		rc.stream.RequestAck()
	}
	sess.processNow()
	sess.checkStall()
}

// awaitLastAck is the tick of a session whose close is over, but for the peer's confirmation of the
// ByeAck. The peer fails without that frame, so a link that stays silent is replaced. The search
// for another also finds out if the peer has had the frame and left. A peer that cannot be dialed
// gets only a short time to dial.
func (sess *Session) awaitLastAck() {
	rc := sess.recovery
	_, linked := sess.primary.link.(*resumableLink)
	if !linked && rc.reconnector.CanDial() {
		rc.lastAckWait = 0
		return
	}
	rc.lastAckWait++
	switch {
	case rc.lastAckWait <= lastAckTicks:
	case linked:
		rc.lastAckWait = 0
		sess.losePath(sess.primary, errSilent)
	default:
		sess.end(sess.out.refusal)
	}
}

// expectsTraffic reports whether the session is waiting for the peer's worker, and not just for its program.
func (sess *Session) expectsTraffic() bool {
	return sess.resuming() || !sess.recovery.stream.Confirmed() || sess.in.granted > 0 ||
		!sess.out.active.empty() || !sess.out.unconfirmed.empty() || sess.remote.writes > 0
}

// checkStall looks for a new link if a path has been silent for too long.
func (sess *Session) checkStall() {
	if p := sess.stalledPath(); p != nil && sess.recovery.stopSearch == nil {
		sess.search(Loss{Cause: sess.stallError(), Stalled: true, Rail: p.rail != nil})
	}
}

func (sess *Session) stalledPath() *path {
	for _, p := range sess.paths() {
		if p.quiet > stallTicks {
			return p
		}
	}
	return nil
}

// stallError returns nil if no path has stalled.
func (sess *Session) stallError() error {
	switch p := sess.stalledPath(); {
	case p == nil:
		return nil
	case p.rail != nil:
		return fmt.Errorf("the rail %s has fallen silent", p.rail.name)
	}
	return errSilent
}

// noteHeard records that something has come on the path. busy is false if that was only a sign of life.
func (p *path) noteHeard(busy bool) {
	sess := p.session
	if busy || sess.recovery.traffic {
		sess.noteTraffic()
	}
	stalled := p.quiet > stallTicks
	p.quiet = 0
	if stalled && sess.stalledPath() == nil {
		sess.recovery.endSearch()
	}
}
