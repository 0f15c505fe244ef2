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

// A clock gives all of a worker's connections their beat at once, so that an idle
// worker wakes once a period however many it has.
type clock struct {
	period time.Duration // the shortest that any connection has needed
	timer  *time.Timer
	limit  time.Duration // that the period is for
	last   time.Time     // of the last beat
	lapsed bool          // the limit has once passed without a beat
}

// overdue reports whether the limit has passed since the last beat. Only the wall
// clock counts the time for which a machine was asleep.
func (k *clock) overdue() bool {
	return k.timer != nil && max(time.Since(k.last), time.Since(k.last.Round(0))) >= max(k.limit, 2*k.period)
}

// Lapsed reports whether this process has ever been held up for so long that its
// peers may have given it up for dead.
func (h *Worker) Lapsed() bool { return h.clock.lapsed || h.clock.overdue() }

// FellSilent reports whether the peer has been silent for half the limit, or had
// been when the connection ended. It may then be alive, and have given this side up.
func (c *Session) FellSilent() bool {
	limit := c.worker.config.Liveness
	return limit > 0 && !c.liveness.heard && c.liveness.silent >= limit/2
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
func (c *Session) watchLiveness(theirs time.Duration) {
	h, limit := c.worker, c.worker.config.Liveness
	c.liveness.wanted = theirs > 0
	if c.liveness.wanted && (limit == 0 || theirs < limit) {
		limit = theirs
	}
	if limit == 0 {
		return
	}
	c.liveness.period = max(limit/beatsPerLimit, minBeat)
	if h.clock.timer == nil || c.liveness.period < h.clock.period {
		lapsed := h.Lapsed()
		h.clock.stop()
		h.clock = clock{c.liveness.period, time.AfterFunc(c.liveness.period, h.beat), limit, time.Now(), lapsed}
	}
}

// beat takes the lock itself.
func (h *Worker) beat() {
	h.Lock()
	defer h.Unlock()
	if h.clock.timer == nil {
		return
	}
	h.clock.lapsed, h.clock.last = h.Lapsed(), time.Now()
	for _, c := range h.sessions {
		if c.primary != nil {
			c.beat(h.clock.period)
		}
	}
	if len(h.sessions) == 0 {
		h.clock.stop()
	} else {
		h.clock.timer.Reset(h.clock.period)
	}
}

func (c *Session) beat(elapsed time.Duration) {
	l, limit := &c.liveness, c.worker.config.Liveness
	l.heard = l.heard || c.inputPaused > 0 // the silence would be this side's doing
	l.count(elapsed)
	// A live peer may have been silent for a period before it stopped.
	if limit > 0 && l.silent >= limit+l.period {
		cause := fmt.Errorf("it has been silent for %v (TAGWIRE_LIVENESS), so it is stopped, hung or cut off", limit)
		c.Fail(c.primary.diagnose(cause, true))
		return
	}
	// A link with no room has frames in it that will do as well.
	if c.wantsHeartbeat() && c.emit(wire.Header(wire.Heartbeat, 0, 0, 0), nil) {
		if c.flush()&refused != 0 {
			c.schedule()
		}
	}
	c.beatRails(elapsed)
}

// beatRails does for each rail what beat does for the primary path.
func (c *Session) beatRails(elapsed time.Duration) {
	limit := c.worker.config.Liveness
	for _, p := range slices.Clone(c.rails.paths) {
		p.rail.heard = p.rail.heard || c.closing.gotAck || c.inputPaused > 0
		p.rail.count(elapsed)
		// A rail gets longer, so that a peer that is silent on every path is reported as such.
		if limit > 0 && p.rail.silent >= limit+3*c.liveness.period {
			cause := fmt.Errorf("it has been silent for %v (TAGWIRE_LIVENESS), while the peer has not", limit)
			c.loseRail(p, p.diagnose(cause, true))
			if c.ended != nil {
				return
			}
		} else if c.wantsHeartbeat() {
			p.sendRailHeartbeat()
		}
	}
}

func (c *Session) wantsHeartbeat() bool { return c.liveness.wanted && !c.closing.sentAck }
