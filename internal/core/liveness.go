package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/wire"
)

const (
	// beatsPerLimit is how many heartbeats go out in a liveness limit.
	beatsPerLimit = 10
	minBeat       = 10 * time.Millisecond
)

// A clock checks the liveness of all a worker's sessions at each beat, so that an idle
// worker wakes once a period however many it has.
type clock struct {
	period  time.Duration // the shortest that any session has needed
	timer   *time.Timer
	limit   time.Duration // that the period is for
	last    time.Time     // of the last beat
	stalled bool          // the limit has once passed without a beat
}

// overdue reports whether the limit has passed since the last beat. Only the wall
// clock counts the time for which a machine was asleep.
func (k *clock) overdue() bool {
	return k.timer != nil && max(time.Since(k.last), time.Since(k.last.Round(0))) >= max(k.limit, 2*k.period)
}

// HasStalled reports whether this process has ever been held up for so long that its
// peers may have declared it failed.
func (w *Worker) HasStalled() bool { return w.clock.stalled || w.clock.overdue() }

// FellSilent reports whether the peer has been silent for half the limit, or had
// been when the session ended. It may then be alive, and have declared this side failed.
func (sess *Session) FellSilent() bool {
	limit := sess.worker.config.Liveness
	return limit > 0 && !sess.liveness.heard && sess.liveness.silent >= limit/2
}

func (k *clock) stop() {
	if k.timer != nil {
		k.timer.Stop()
		k.timer = nil
	}
}

type liveness struct {
	period time.Duration // zero if neither side has a limit
	wanted bool          // the peer has a limit, and so needs heartbeats
	silence
}

// silence measures how long nothing has arrived. It counts beats and does not read the
// time, so that a peer is not blamed for time in which this process was stopped.
type silence struct {
	heard  bool // since the last beat
	silent time.Duration
}

func (s *silence) count(elapsed time.Duration) {
	s.silent += elapsed
	if s.heard {
		s.heard, s.silent = false, 0
	}
}

// watchLiveness starts the heartbeats, given the peer's limit.
func (sess *Session) watchLiveness(theirs time.Duration) {
	w, limit := sess.worker, sess.worker.config.Liveness
	sess.liveness.wanted = theirs > 0
	if sess.liveness.wanted && (limit == 0 || theirs < limit) {
		limit = theirs
	}
	if limit == 0 {
		return
	}
	sess.liveness.period = max(limit/beatsPerLimit, minBeat)
	if w.clock.timer == nil || sess.liveness.period < w.clock.period {
		stalled := w.HasStalled()
		w.clock.stop()
		w.clock = clock{sess.liveness.period, time.AfterFunc(sess.liveness.period, w.beat), limit, time.Now(), stalled}
	}
}

// beat takes the lock itself.
func (w *Worker) beat() {
	w.Lock()
	defer w.Unlock()
	if w.clock.timer == nil {
		return
	}
	w.clock.stalled, w.clock.last = w.HasStalled(), time.Now()
	for _, sess := range w.sessions {
		if sess.primary != nil {
			sess.beat(w.clock.period)
		}
	}
	if len(w.sessions) == 0 {
		w.clock.stop()
	} else {
		w.clock.timer.Reset(w.clock.period)
	}
}

func (sess *Session) beat(elapsed time.Duration) {
	l, limit := &sess.liveness, sess.worker.config.Liveness
	l.heard = l.heard || sess.inputPaused > 0 // the silence would be this side's doing
	l.count(elapsed)
	// A live peer may have been silent for a period before it stopped.
	if limit > 0 && l.silent >= limit+l.period {
		cause := fmt.Errorf("it has been silent for %v (TAGWIRE_LIVENESS), so it is stopped, hung or cut off", limit)
		if sess.resuming() {
			cause = fmt.Errorf("%w: %s", cause, sess.recovery.describeLoss())
		}
		sess.Fail(sess.primary.diagnose(cause, true))
		return
	}
	if limit > 0 && sess.recovery != nil && l.silent >= idleStallBeats*l.period && !sess.resuming() {
		sess.primary.quiet = stallTicks + 1
		sess.checkStall()
		if sess.ended != nil {
			return
		}
	}
	// A refused heartbeat is not retried: the frames that fill the link show life too.
	if sess.wantsHeartbeat() && sess.emit(wire.Header(wire.Heartbeat, 0, 0, 0), nil) {
		if sess.flush()&linkFull != 0 {
			sess.schedule()
		}
	}
	sess.beatRails(elapsed)
}

// beatRails does for each rail what beat does for the primary path.
func (sess *Session) beatRails(elapsed time.Duration) {
	limit := sess.worker.config.Liveness
	for _, p := range slices.Clone(sess.rails.paths) {
		p.rail.heard = p.rail.heard || sess.closing.gotAck || sess.inputPaused > 0
		p.rail.count(elapsed)
		// A rail gets longer, so that a peer that is silent on every path is reported as such.
		if limit > 0 && p.rail.silent >= limit+3*sess.liveness.period {
			cause := fmt.Errorf("it has been silent for %v (TAGWIRE_LIVENESS), while the peer has not", limit)
			sess.loseRail(p, p.diagnose(cause, true))
			if sess.ended != nil || sess.resuming() {
				return
			}
		} else if sess.wantsHeartbeat() {
			p.sendRailHeartbeat()
		}
	}
}

func (sess *Session) wantsHeartbeat() bool { return sess.liveness.wanted && !sess.closing.sentAck }
