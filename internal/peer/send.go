package peer

import (
	"context"
	"time"

	"github.com/tagwire/tagwire/internal/devbuf"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/race"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl/mem"
)

// An Envelope is what travels with a message.
type Envelope struct {
	Tag   uint64
	Stamp wire.Stamp
	// Sync keeps the send pending until a receive has matched it.
	Sync bool
}

// A send is a message on its way out.
type send struct {
	request.Op
	node node[send]
	conn *Conn
	buf  mem.Buffer
	Envelope
	since  time.Duration // on the engine's clock
	device *outbound     // nil unless buf is on a device

	// The rest is used by rendezvous alone.
	announced bool
	uncounted bool // it has been announced, and counts as traffic if it succeeds
	number    uint64
	machine   rndv.Sender
	ownKey    []byte // not empty while buf is exposed
	peerKey   []byte // for the receiver's buffer
	verdict   verdict
	lastBulk  uint64 // how many pieces must have left the bulk path before the send has
}

// SendAndWait sends data and waits for it to leave the process. It is for messages
// that SendNow has declined.
func (c *Conn) SendAndWait(ctx context.Context, data []byte, tag uint64, stamp wire.Stamp) error {
	op := c.StartSend(mem.Of(data), Envelope{Tag: tag, Stamp: stamp})
	c.flush()
	op.Await(ctx)
	_, err := op.Collect()
	return err
}

// SendNow sends a message if it can leave the process at once, and otherwise does
// nothing.
func (c *Conn) SendNow(data []byte, tag uint64, stamp wire.Stamp) bool {
	cost := wire.Cost(len(data))
	race.Sync()
	if c.flusher != nil || !c.direct(len(data)) || cost > c.credit.have || !c.link.Send(wire.EagerHeader(tag, stamp), data) {
		return false
	}
	c.spend(cost, len(data))
	c.hub.Heat(&c.entry) // an answer is likely
	return true
}

// Sent returns a request for a message of n bytes that SendNow has taken.
func (h *Hub) Sent(tag uint64, n int) request.Handle {
	s, ok := h.spareSends.Get().(*send)
	if !ok {
		s = h.newSend()
	}
	s.Succeed(request.Status{Source: h.config.ID, Tag: tag, Len: n})
	return s.Handle()
}

func (h *Hub) newSend() *send {
	if s, ok := h.spareSends.Get().(*send); ok {
		return s
	}
	s := new(send)
	s.node.item = s
	s.Init(h.Engine, &h.spareSends, s)
	return s
}

// StartPlain is StartSend for a message that is not Sync, which SendNow has declined. It
// has a short cut for one that joins others which a stream link holds.
func (c *Conn) StartPlain(buf mem.Buffer, tag uint64, stamp wire.Stamp) request.Handle {
	data, contiguous := buf.Bytes()
	cost := wire.Cost(len(data))
	race.Sync()
	if !contiguous || !c.held || c.stream == nil || !c.direct(len(data)) || cost > c.credit.have ||
		!c.stream.Gather(wire.EagerHeader(tag, stamp), data) {
		return c.StartSend(buf, Envelope{Tag: tag, Stamp: stamp}).Handle()
	}
	c.spend(cost, len(data))
	c.hub.Heat(&c.entry)
	s, ok := c.hub.spareSends.Get().(*send)
	if !ok {
		s = c.hub.newSend()
	}
	s.conn, s.buf, s.Envelope, s.since = c, buf, Envelope{Tag: tag}, c.hub.Now()
	c.out.pending++
	c.out.unflushed.push(&s.node)
	return s.Handle()
}

// StartSend begins a send.
func (c *Conn) StartSend(buf mem.Buffer, e Envelope) *request.Op {
	s := c.hub.newSend()
	data, contiguous := buf.Bytes()
	sent := contiguous && !e.Sync && c.direct(len(data)) && c.sendEager(data, e.Tag, e.Stamp)
	if !sent {
		err := c.admit(buf)
		if hasDeviceBytes(buf) && err == nil {
			err = s.watchDevice(c, devbuf.Span(buf))
		}
		if err != nil {
			s.Complete(request.Status{}, err)
			return &s.Op
		}
	}

	s.conn, s.buf, s.Envelope, s.since = c, buf, e, c.hub.Now()
	c.out.pending++
	switch {
	case sent && c.held:
		c.out.unflushed.push(&s.node)
	case sent:
		s.finish(nil)
	case c.out.queued.empty():
		c.out.queued.push(&s.node)
		c.pumpNow()
	default:
		c.out.queued.push(&s.node)
	}
	return &s.Op
}

// direct reports whether a new message of n bytes may go straight to sendEager.
func (c *Conn) direct(n int) bool {
	return c.out.queued.empty() && c.out.refusal == nil && c.policy.Eager(n)
}

func (c *Conn) sendEager(data []byte, tag uint64, stamp wire.Stamp) bool {
	cost := wire.Cost(len(data))
	race.Sync()
	if cost > c.credit.have || !c.link.Send(wire.EagerHeader(tag, stamp), data) {
		return false
	}
	c.accepted()
	c.spend(cost, len(data))
	c.hub.Heat(&c.entry)
	return true
}

// spend accounts for an eager message that the link has taken.
func (c *Conn) spend(credit, size int) {
	c.credit.have -= credit
	c.traffic.sent(size)
}

// admit says why a send cannot be queued.
func (c *Conn) admit(buf mem.Buffer) error {
	switch {
	case buf.Err() != nil:
		return buf.Err()
	case c.hub.closed:
		return ErrWorkerClosed
	case c.out.refusal != nil:
		return c.out.refusal
	case c.out.pending >= wire.MaxPending:
		return c.errorf("%w: the limit is %d; wait for some, or have the peer post receives",
			fault.ErrTooManyPending, wire.MaxPending)
	}
	return nil
}

// pumpQueue begins queued sends, in order, as far as room and credit go.
func (c *Conn) pumpQueue() (o outcome) {
	for s := c.out.queued.first(); s != nil; s = c.out.queued.first() {
		size := s.buf.Len()
		eager := !s.Sync && c.policy.Eager(size)
		if cost := wire.Cost(size); eager && cost > c.credit.have {
			if !c.credit.exhausted {
				return o | c.askCredit(cost)
			}
			eager = false
		}
		switch {
		case s.device != nil:
			if begun := s.device.begin(eager); begun != moved {
				return o | begun
			}
		case eager && c.sendEager(s.bytes(0, size), s.Tag, s.Stamp):
			s.sent()
		case eager || !c.announce(s):
			return o | refused
		}
		o = moved
	}
	return o
}

// bytes returns part of the message, packed if need be.
func (s *send) bytes(offset, n int) []byte {
	if data, contiguous := s.buf.Bytes(); contiguous {
		return data[offset : offset+n]
	}
	if s.device != nil {
		return s.device.ready[:n]
	}
	packed := s.conn.hub.stage(n)
	s.buf.CopyOut(packed, offset)
	return packed
}
