package core

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tagwire/tagwire/tl"
)

const (
	// MaxRails is how many rails a connection may have.
	MaxRails = 64
	// railsFrom is the size of the first message that makes rails worth having.
	railsFrom = 256 << 10

	// A piece is at most 1/railShare of what each rail has still to carry, so that
	// pieces shrink towards the end and a slow rail does not finish long after the rest.
	railShare    = 8
	minRailPiece = 32 << 10

	// drainTime is how long a connection that has lost a link waits for more from
	// the others. A peer that exits ends them all, but not in the order of its frames.
	drainTime = time.Second
)

// rails are the further links of a connection. Together they are its [tl.Bulk].
type rails struct {
	all     []*rail
	next    int    // in all: the first to be offered the next piece
	sent    uint64 // pieces accepted
	polling *rail  // whose Poll is running

	// Once a link has been lost, only heartbeats are sure to be sent, and the end is near.
	loss     error
	linkLost bool // it is the connection's own link
	busy     bool // something other than a heartbeat has come since drain was set
	drain    *time.Timer
}

// AddRail gives the connection a further link to its peer, which it takes over
// whatever happens. The name is for people.
func (c *Session) AddRail(link tl.Link, name string) error {
	var err error
	switch _, hasBulk := c.link.(tl.Bulk); {
	case c.link == nil || c.closing.sentAck || c.doomed():
		err = errors.New("the connection has ended")
	case hasBulk:
		err = errors.New("the link has a bulk path of its own")
	case c.rails != nil && len(c.rails.all) == MaxRails:
		err = fmt.Errorf("there are %d rails already", MaxRails)
	}
	r := &rail{session: c, link: link, name: name}
	if err == nil {
		r.flusher, _ = link.(tl.Flusher)
		r.entry.Source, r.entry.Kernel = r, c.entry.Kernel
		link.Start(r)
		err = c.worker.watch(&r.entry, link)
	}
	if err != nil {
		return errors.Join(err, link.Close())
	}
	if c.rails == nil {
		c.rails = new(rails)
	}
	c.rails.all = append(c.rails.all, r)
	r.sendHeartbeat()
	c.worker.HandOff()
	return nil
}

// Rails returns the names of the rails in use.
func (c *Session) Rails() (names []string) {
	if c.rails != nil {
		for _, r := range c.rails.all {
			if r.open {
				names = append(names, r.name)
			}
		}
	}
	return names
}

// considerRails asks for rails when a message of the given size is the first to
// need them, so that a connection with only short ones has none to pay for.
func (c *Session) considerRails(size int) {
	if ask := c.askRails; ask != nil && size >= railsFrom {
		c.askRails = nil
		ask(c)
	}
}

// piece returns the longest piece to cut from a message with left bytes to go.
func (rs *rails) piece(left int) int {
	if len(rs.all) < 2 {
		return math.MaxInt
	}
	return max(left/(railShare*len(rs.all)), minRailPiece)
}

// SendBulk gives the frame to the next rail that has room. Each thus takes pieces
// as fast as it gets rid of them.
func (rs *rails) SendBulk(h tl.Header, body []byte) bool {
	for range rs.all {
		rs.next = (rs.next + 1) % len(rs.all)
		if r := rs.all[rs.next]; r.open && r.greeted && r.send(h, body) {
			if rs.sent++; r.full {
				r.holds = rs.sent
			}
			return true
		}
	}
	return false
}

// FlushBulk only counts, since each rail flushes when it is polled.
func (rs *rails) FlushBulk() uint64 {
	gone := rs.sent
	for _, r := range rs.all {
		if r.holds != 0 {
			gone = min(gone, r.holds-1)
		}
	}
	return gone
}

// doomed reports whether the connection is only taking in what is still on its way.
func (c *Session) doomed() bool { return c.rails != nil && c.rails.loss != nil }

// loseLink handles the end of the connection's own link.
func (c *Session) loseLink(cause error) {
	cause = diagnose(c.link, cause, false)
	if c.rails == nil || len(c.rails.all) == 0 || c.in.announced.Len() == 0 {
		c.Fail(cause)
		return
	}
	c.worker.Remove(&c.entry)
	c.rails.linkLost = true
	c.doom(cause)
}

// loseRail handles the end of a rail.
func (c *Session) loseRail(r *rail, cause error) {
	rs := c.rails
	r.close()
	rs.all = slices.DeleteFunc(rs.all, func(other *rail) bool { return other == r })
	switch {
	case rs.linkLost && len(rs.all) == 0:
		c.Fail(rs.loss)
	case rs.loss != nil:
	case !r.open || c.closing.sentAck: // nothing that this side waits for was on it
		c.worker.config.Logger.Debug("rail dropped", "peer", c.peer, "rail", r.name, "error", cause)
	default:
		c.doom(fmt.Errorf("the rail %s is lost: %w", r.name, cause))
	}
}

func (c *Session) doom(cause error) {
	c.rails.loss = cause
	if c.rails.drain == nil {
		c.rails.drain = time.AfterFunc(drainTime, c.endDrain)
	}
}

// endDrain fails the connection once its links have fallen quiet. It takes the
// lock itself.
func (c *Session) endDrain() {
	c.worker.Lock()
	defer c.worker.Unlock()
	rs := c.rails
	if rs == nil {
		return
	}
	// If this process has been held up, what has come may not have been seen.
	if !rs.linkLost {
		c.worker.Heat(&c.entry) // a Poll disarms it
		c.entry.Source.Poll()
	}
	for _, r := range slices.Clone(rs.all) {
		c.worker.Heat(&r.entry)
		r.Poll()
	}
	switch {
	case c.ended != nil:
	case rs.busy:
		rs.busy = false
		rs.drain.Reset(drainTime)
		c.worker.HandOff()
	default:
		c.sayAbort(rs.loss)
		c.Fail(rs.loss)
	}
}

// beatRails does for each rail what beat does for the link.
func (c *Session) beatRails(elapsed time.Duration) {
	limit := c.worker.config.Liveness
	for _, r := range slices.Clone(c.rails.all) {
		if r.silent += elapsed; r.heard || c.closing.gotAck {
			r.heard, r.silent = false, 0
		}
		// If the peer itself is silent, the link is to say so first.
		if limit > 0 && r.silent >= limit+3*c.liveness.period {
			silence := fmt.Errorf("it has been silent for %v (TAGWIRE_LIVENESS), while the peer has not", limit)
			c.loseRail(r, diagnose(r.link, silence, true))
			if c.ended != nil {
				return
			}
		} else if c.wantsHeartbeat() {
			r.sendHeartbeat()
		}
	}
}

func (rs *rails) close() {
	for _, r := range rs.all {
		r.close()
	}
	if rs.drain != nil {
		rs.drain.Stop()
	}
}
