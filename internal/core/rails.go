package core

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

const (
	// MaxRails is how many rails a session may have.
	MaxRails = 64
	// railsFrom is the size of the first message that makes rails worth having.
	railsFrom = 256 << 10

	// A piece is at most 1/railShare of what each rail has still to carry, so that
	// pieces shrink towards the end and a slow rail does not finish long after the rest.
	railShare    = 8
	minRailPiece = 32 << 10
)

// rails holds a session's paths other than the primary. Together they are its [tl.Bulk].
type rails struct {
	paths   []*path
	request func(*Session) // see Attachment.AskRails; nil once it has been called
	wanted  bool           // some message has been long enough for them
	next    int            // index of the path that took the last piece
	sent    uint64         // pieces accepted
	polling *path          // whose Poll is running

	// These are for draining; see drain.go.
	loss        error // nil until a path is lost
	primaryLost bool
	busy        bool // a frame other than a heartbeat has come since the timer last fired
	drainTimer  *time.Timer
}

// A rail is the state that a path needs to carry a share of the pieces.
type rail struct {
	name string
	silence

	// open is set by the peer's first heartbeat, which shows that the peer has the rail
	// too. Until then the rail takes no piece, and may end without harm.
	open bool
	// sentHeartbeat is set once the link has taken this side's first heartbeat.
	sentHeartbeat bool
	// full is set from a refused frame or an unfinished flush until Poll tries again.
	full bool
	// holds is the number, from 1, of the piece that has not left the process, or 0.
	holds uint64
}

// AddRail gives the session a further link to its peer, which it takes over
// whatever happens. The name appears in logs and snapshots.
func (sess *Session) AddRail(link tl.Link, name string) error {
	var err error
	switch {
	case sess.primary == nil || sess.closing.sentAck || sess.draining() || sess.resuming():
		err = errors.New("the connection has ended")
	case sess.primary.Bulk != nil:
		err = errors.New("the link has a bulk channel of its own")
	case len(sess.rails.paths) == MaxRails:
		err = fmt.Errorf("there are %d rails already", MaxRails)
	}
	var p *path
	if err == nil {
		p, err = sess.newPath(link, sess.primary.entry.Kernel, &rail{name: name})
	}
	if err != nil {
		sess.worker.closeLink(link)
		return err
	}
	sess.rails.paths = append(sess.rails.paths, p)
	p.sendRailHeartbeat()
	sess.worker.HandOff()
	return nil
}

// Rails returns the names of the rails in use.
func (sess *Session) Rails() (names []string) {
	for _, p := range sess.rails.paths {
		if p.rail.open {
			names = append(names, p.rail.name)
		}
	}
	return names
}

// considerRails asks for rails when a message of the given size is the first to
// need them, so that a session with only short messages opens none.
func (sess *Session) considerRails(size int) {
	if size < railsFrom {
		return
	}
	sess.rails.wanted = true
	if request := sess.rails.request; request != nil && !sess.resuming() {
		sess.rails.request = nil
		request(sess)
	}
}

// maxPiece returns the longest piece to cut from a message with left bytes to go.
func (rs *rails) maxPiece(left int) int {
	if len(rs.paths) < 2 {
		return math.MaxInt
	}
	return max(left/(railShare*len(rs.paths)), minRailPiece)
}

// SendBulk gives the frame to the next rail that has room, so a faster rail takes more.
func (rs *rails) SendBulk(h tl.Header, body []byte) bool {
	for range rs.paths {
		rs.next = (rs.next + 1) % len(rs.paths)
		p := rs.paths[rs.next]
		if p.rail.open && p.rail.sentHeartbeat && p.sendOnRail(h, body) {
			rs.sent++
			if p.rail.full {
				p.rail.holds = rs.sent
			}
			return true
		}
	}
	return false
}

// FlushBulk only counts, since each rail flushes when it is polled.
func (rs *rails) FlushBulk() uint64 {
	gone := rs.sent
	for _, p := range rs.paths {
		if p.rail.holds != 0 {
			gone = min(gone, p.rail.holds-1)
		}
	}
	return gone
}

// sendOnRail offers a frame to the link. If it is taken and the rail is then full, part
// of it is still in the process.
func (p *path) sendOnRail(h tl.Header, body []byte) bool {
	if p.rail.full {
		return false
	}
	accepted := p.link.Send(h, body)
	p.rail.full = !accepted || !p.flushRail()
	// A full rail must be armed again. A refusal during its own Poll does not heat it,
	// or it would never cool.
	if p.rail.full && (accepted || p.session.rails.polling != p) {
		p.markHot()
	}
	return accepted
}

func (p *path) flushRail() bool { return p.Flusher == nil || p.Flusher.Flush() }

func (p *path) sendRailHeartbeat() {
	if p.sendOnRail(wire.Header(wire.Heartbeat, 0, 0, 0), nil) {
		p.rail.sentHeartbeat = true
	}
}

// refill offers pieces to a full rail if it has room again, and reports whether anything was sent.
func (p *path) refill() bool {
	if p.link == nil || !p.flushRail() {
		return false
	}
	sess := p.session
	p.rail.full, p.rail.holds, sess.rails.polling = false, 0, p
	if !p.rail.sentHeartbeat {
		p.sendRailHeartbeat()
	}
	sent := sess.process()
	sess.rails.polling = nil
	if sent && sess.primary != nil {
		sess.primary.markHot() // its link may now hold frames
	}
	return sent
}

// checkRailFrame returns an error for a frame that a rail may not carry. The first
// heartbeat opens the rail.
func (p *path) checkRailFrame(h tl.Header, body []byte) error {
	heartbeat := h.W0 == uint64(wire.Heartbeat) && len(body) == 0
	switch {
	case heartbeat && !p.rail.open:
		p.rail.open, p.session.bulk.channel = true, &p.session.rails
		p.session.schedule()
	case !heartbeat && (wire.KindOf(h) != wire.Piece || !p.rail.open):
		return errors.New("a rail carries only a heartbeat, and then heartbeats and pieces")
	}
	return nil
}
