package core

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// maxAnnounced and maxControl bound what a peer can make this side remember.
// Both leave room for frames that are in flight to a peer within its limits.
const (
	maxAnnounced = wire.MaxPending + 1<<16
	maxControl   = 3 * wire.MaxPending
)

// Deliver handles an eager frame itself, since every call on that path shows in
// the latency, and passes the others on.
func (p *path) Deliver(h tl.Header, body []byte) bool {
	c, worker := p.session, p.session.worker
	race.Sync()
	if wire.KindOf(h) != wire.Eager || wire.Cost(len(body)) > c.credit.given || len(body) > tl.MaxCopy || c.breach != nil || p.rail != nil {
		return p.deliverOther(h, body)
	}
	cost := c.tookEager(len(body))
	status := request.Status{Source: c.peer, Tag: h.W1, Len: len(body), Immediate: h.W2}
	scope := worker.scopes.find(wire.EagerScope(h))
	into, matched := scope.posted.Match(c.peer, status.Tag)
	if matched && !into.probe {
		if room, plain := into.room(len(body), status.Immediate); plain {
			copyBody(room, body)
			into.buf = mem.Buffer{}
			into.Complete(status, nil)
		} else {
			into.fill(status, body)
		}
		worker.budget.refund(cost)
	} else {
		m := worker.newMessage(c, body)
		m.scopeID, m.tag, m.immediate, m.size, m.cost = wire.EagerScope(h), status.Tag, status.Immediate, len(body), cost
		scope.arrive(m, into)
	}
	c.considerTopUp()
	return !worker.Satisfied()
}

// copyBody copies a body that fits.
func copyBody(room, body []byte) {
	if len(body) == 8 { // a number, for which copy's call costs more than its work
		*(*[8]byte)(room) = [8]byte(body)
	} else {
		copy(room, body)
	}
}

func (p *path) deliverOther(h tl.Header, body []byte) bool {
	c := p.session
	if c.breach != nil {
		return false
	}
	heartbeat := wire.KindOf(h) == wire.Heartbeat
	p.gotHeartbeat = p.gotHeartbeat || heartbeat
	var err error
	if p.rail != nil {
		err = p.checkRailFrame(h, body)
	}
	// A rail's heartbeat is not dispatched, since it may come after the peer's last frame.
	if err == nil && (p.rail == nil || !heartbeat) {
		err = c.dispatch(h, body)
	}
	if err != nil {
		c.breached(h, err)
	}
	return c.breach == nil && c.inputPaused == 0 && !c.worker.Satisfied()
}

// breached notes that a frame breaks the protocol, unless an earlier one has.
func (c *Session) breached(h tl.Header, err error) {
	if c.breach == nil {
		c.breach = c.errorf("%w: %w in a frame (%v): %w", endpoint.ErrPeerFailed, endpoint.ErrProtocol, wire.KindOf(h), err)
	}
}

// placing returns the receive that wants a piece which is being placed, or nil.
// Others may have come since the piece began, so it is judged each time.
func (c *Session) placing(h tl.Header, n int) *receive {
	if c.breach != nil {
		return nil
	}
	into, err := c.pieceFor(h, n)
	if err != nil {
		c.breached(h, err)
	}
	return into
}

func (p *path) Place(h tl.Header, n int) []byte {
	if wire.KindOf(h) != wire.Piece || p.rail != nil && !p.rail.open {
		return nil
	}
	into := p.session.placing(h, n)
	if into == nil || into.consume != nil {
		return nil
	}
	room, contiguous := into.buf.Bytes()
	if !contiguous {
		return nil
	}
	return room[wire.Int(h.W1):][:n]
}

func (p *path) Placed(h tl.Header, n int) {
	c := p.session
	race.Sync()
	if into := c.placing(h, n); into != nil {
		c.stored(into, h, n)
	}
}

// dispatch handles any frame but a good eager one.
func (c *Session) dispatch(h tl.Header, body []byte) error {
	kind := wire.KindOf(h)
	switch {
	case kind < wire.Eager || kind > wire.Note || kind > wire.Abort && !c.devices.shared:
		return errors.New("there is no such kind")
	case len(body) > kind.MaxBody():
		return fmt.Errorf("its body has %d bytes, and the limit is %d", len(body), kind.MaxBody())
	case kind == wire.Eager:
		return fmt.Errorf("a message of %d bytes came without credit", len(body))
	case !kind.NamesTransfer() && wire.Transfer(h) != 0:
		return errors.New("it names a transfer")
	case c.closing.gotAck && kind != wire.Abort && (kind != wire.Piece || c.bulk.channel == nil):
		return errors.New("it follows the last frame")
	case len(c.control) > maxControl:
		return errors.New("the peer goes on sending and reads none of the answers")
	}

	switch kind {
	case wire.Announce, wire.AnnounceDevice:
		return c.onAnnounce(h, body)
	case wire.Key:
		return c.onKey(h, body)
	case wire.Note:
		return c.deviceLink().Noted(body)
	case wire.Grant, wire.Release, wire.Stop:
		return c.onReply(h, body)
	case wire.Piece:
		return c.onPiece(h, body)
	case wire.Finish:
		return c.onFinish(h)
	case wire.Cancel:
		return c.onCancel(h)
	case wire.Credit:
		return c.onCredit(wire.Int(h.W1), wire.CreditReason(h.W2))
	case wire.Ask:
		return c.onAsk(wire.Int(h.W1))
	case wire.Notice:
		c.worker.scopes.find(h.W1).noticed(c, body)
	case wire.Bye:
		return c.onBye()
	case wire.ByeAck:
		return c.onByeAck()
	case wire.Abort:
		c.breach = c.errorf("%w: it %w the connection: %q", endpoint.ErrPeerFailed, endpoint.ErrAborted, body)
	}
	return nil
}

func (c *Session) onAnnounce(h tl.Header, body []byte) error {
	var a wire.Announcement
	switch err := a.Parse(h, body); {
	case err != nil:
		return err
	case a.Transfer != c.in.next:
		return fmt.Errorf("its number is %d, and %d is next", a.Transfer, c.in.next)
	case c.closing.gotBye:
		return errors.New("it follows the peer's goodbye")
	case c.in.announced.Len() >= maxAnnounced:
		return fmt.Errorf("more than %d messages are announced", wire.MaxPending)
	}
	m := c.worker.newMessage(c, a.Key)
	m.scopeID, m.tag, m.immediate = a.Scope, a.Tag, a.Immediate
	m.size, m.announced, m.number = a.Size, true, c.in.next
	m.onDevice, m.keyDue = a.OnDevice, a.OnDevice && len(a.Key) == 0
	c.in.announced.Put(m.number, 0, m)
	c.in.next++
	c.considerRails(a.Size)

	scope := c.worker.scopes.find(a.Scope)
	r, _ := scope.posted.Match(c.peer, m.tag)
	scope.arrive(m, r)
	return nil
}

// arrive gives m to the receive that has matched it, or queues it if r is nil.
func (s *Scope) arrive(m *message, r *receive) {
	if r != nil {
		r.take(m)
		return
	}
	s.hold(m)
	all := &s.worker.scopes
	if m.announced && m.session.closing.local || s == &all.unopened && all.discarded[m.scopeID] != nil {
		m.refuse()
	}
}
