package core

import (
	"errors"
	"time"

	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// A rail is a further link to a peer, for pieces alone. It is a source of its own,
// so it is not polled while only short messages flow, and its link's receiver.
type rail struct {
	session *Session
	link    tl.Link // nil after close
	flusher tl.Flusher
	name    string
	entry   progress.Entry

	// open is set by the peer's first heartbeat, which shows that it has the rail
	// too. Until then the rail takes no piece, and may end without harm.
	open bool
	// greeted is set once the link has taken this side's first heartbeat.
	greeted bool
	// full is set from a refusal or an unfinished flush until Poll tries again.
	full bool
	// holds is the number, from 1, of the piece that has not left the process, or 0.
	holds uint64

	heard  bool // since the last beat of the clock
	beat   bool // the link's present Poll has delivered a heartbeat
	silent time.Duration
}

// send offers a frame to the link. If it is taken and the rail is then full, part
// of it is still in the process.
func (r *rail) send(h tl.Header, body []byte) bool {
	if r.full {
		return false
	}
	accepted := r.link.Send(h, body)
	r.full = !accepted || !r.flush()
	// The rail has to be armed afresh. To heat it from its own Poll would keep it hot.
	if r.full && (accepted || r.session.rails.polling != r) {
		r.session.worker.Heat(&r.entry)
	}
	return accepted
}

func (r *rail) flush() bool { return r.flusher == nil || r.flusher.Flush() }

func (r *rail) sendHeartbeat() {
	r.greeted = r.send(wire.Header(wire.Heartbeat, 0, 0, 0), nil) || r.greeted
}

// An abandoner is a link whose Close may wait a moment for its last frames to leave.
type abandoner interface {
	// Abandon closes it without that wait.
	Abandon() error
}

// close does not wait: nothing that is still wanted is on the rail.
func (r *rail) close() {
	r.session.worker.Remove(&r.entry)
	if a, ok := r.link.(abandoner); ok {
		_ = a.Abandon()
	} else {
		_ = r.link.Close()
	}
	r.link = nil
}

func (r *rail) Poll() bool {
	c := r.session
	pumped := r.link != nil && r.full && r.flush() && r.refill()
	if r.link == nil {
		return true
	}
	heard, err := r.link.Poll()
	idle := !heard || r.beat
	r.heard, r.beat = r.heard || heard, false
	c.rails.busy = c.rails.busy || !idle
	// After its ByeAck, trailing pieces are all that the peer sends.
	c.liveness.heard = c.liveness.heard || heard && c.closing.gotAck
	switch {
	case c.breach != nil:
		c.end(c.breach)
	case err != nil:
		c.loseRail(r, diagnose(r.link, err, false))
	}
	return pumped || !idle
}

// refill offers pieces to a rail that may have room again.
func (r *rail) refill() bool {
	c, rs := r.session, r.session.rails
	r.full, r.holds, rs.polling = false, 0, r
	if !r.greeted {
		r.sendHeartbeat()
	}
	pumped := c.pump()
	rs.polling = nil
	if pumped {
		c.worker.Heat(&c.entry) // the pump may have left the link something to wait for
	}
	return pumped
}

func (r *rail) Arm() bool  { return r.link.Arm() }
func (r *rail) Signalled() { r.link.(tl.Pollable).Signalled() }
func (r *rail) Wake()      { r.session.worker.Wake(&r.entry) }

func (r *rail) Deliver(h tl.Header, body []byte) bool {
	c := r.session
	switch {
	case h.W0 == uint64(wire.Heartbeat) && len(body) == 0:
		r.beat = true
		if !r.open {
			r.open, c.bulk.path = true, c.rails
			c.schedule()
		}
		return true
	case wire.KindOf(h) == wire.Piece && r.open:
		return (*receiver)(c).Deliver(h, body)
	}
	c.breached(h, errors.New("a rail carries only a heartbeat, and then heartbeats and pieces"))
	return false
}

func (r *rail) Place(h tl.Header, n int) []byte {
	if !r.open {
		return nil
	}
	return (*receiver)(r.session).Place(h, n)
}

func (r *rail) Placed(h tl.Header, n int) { (*receiver)(r.session).Placed(h, n) }
