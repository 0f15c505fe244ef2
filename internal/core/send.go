package core

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// An Envelope is what travels with a message.
type Envelope struct {
	Tag, Immediate uint64
	// Sync keeps the send pending until a receive has matched it.
	Sync bool
}

// A send is a message on its way out.
type send struct {
	request.Op
	node    node[send]
	session *Session
	scope   *Scope
	buf     mem.Buffer
	Envelope
	since  time.Duration // on the engine's clock
	device *deviceSource // nil unless buf is on a device

	completing bool // it has ended, and waits for a device to stop reading buf

	// The rest is used by rendezvous alone.
	announced   bool
	uncounted   bool // it has been announced, and counts as traffic if it succeeds
	number      uint64
	machine     rndv.Sender
	exposure    exposure
	triedExpose bool   // the link has been asked to expose buf
	peerKey     []byte // for the receiver's buffer
	verdict     verdict
	lastBulk    uint64 // how many pieces must have left the bulk path before the send has
}

// Send sends a message and waits for it to leave the process. It releases the lock at times.
func (sc *Scope) Send(ctx context.Context, c *Session, buf mem.Buffer, e Envelope) error {
	if sc.TrySend(c, buf, e) {
		return nil
	}
	op := sc.StartSend(c, buf, e)
	c.flush()
	op.Await(ctx)
	_, err := op.Collect()
	return err
}

// TrySend sends a message if it can leave the process at once, and otherwise does nothing.
func (sc *Scope) TrySend(c *Session, buf mem.Buffer, e Envelope) bool {
	return c.primary != nil && c.primary.Flusher == nil && sc.sendUnqueued(c, buf, e)
}

// sendUnqueued gives the link a new message as an eager frame, if nothing stands in the way.
func (sc *Scope) sendUnqueued(c *Session, buf mem.Buffer, e Envelope) bool {
	data, contiguous := buf.Bytes()
	return contiguous && !e.Sync && sc.refusal == nil && c.out.refusal == nil && c.out.queued.empty() &&
		c.policy.Eager(len(data)) && c.sendEager(wire.EagerHeader(sc.id, e.Tag, e.Immediate), data)
}

// sendEager reports whether there was credit for an eager frame, and room in the link.
// Every eager message goes through here.
func (c *Session) sendEager(h tl.Header, data []byte) bool {
	cost := wire.Cost(len(data))
	race.Sync()
	if cost > c.credit.have || !c.primary.link.Send(h, data) {
		return false
	}
	c.accepted()
	c.credit.have -= cost
	c.traffic.sent(len(data))
	c.primary.heat() // an answer is likely
	return true
}

// StartSend begins a send.
func (sc *Scope) StartSend(c *Session, buf mem.Buffer, e Envelope) *request.Op {
	h := sc.worker
	s, ok := h.spareSends.Get().(*send)
	if !ok {
		s = new(send)
		s.node.item = s
		s.Init(h.Engine, &h.spareSends, s)
	}
	sent := sc.sendUnqueued(c, buf, e)
	if sent && !c.held {
		s.Succeed(request.Status{Source: h.config.ID, Tag: e.Tag, Len: buf.Len(), Immediate: e.Immediate})
		return &s.Op
	}
	if !sent {
		err := cmp.Or(sc.refusal, c.admit(buf))
		if err == nil && hasDeviceBytes(buf) {
			err = s.useDevice(c, buf)
		}
		if err != nil {
			s.Complete(request.Status{}, err)
			return &s.Op
		}
	}

	s.session, s.scope, s.buf, s.Envelope, s.since = c, sc, buf, e, h.Now()
	c.out.pending++
	switch {
	case sent:
		c.out.unflushed.push(&s.node)
	case c.out.queued.empty():
		c.out.queued.push(&s.node)
		c.pumpNow()
	default:
		c.out.queued.push(&s.node)
	}
	return &s.Op
}

// header returns that of the message as an eager frame.
func (s *send) header() tl.Header { return wire.EagerHeader(s.scope.id, s.Tag, s.Immediate) }

// sends returns the connection's pending sends.
func (c *Session) sends() []*send {
	sends := c.out.queued.appendTo(c.out.unflushed.appendTo(slices.Collect(c.out.announced.All())))
	return c.bulk.leaving.appendTo(sends)
}

// admit says why a send cannot be queued.
func (c *Session) admit(buf mem.Buffer) error {
	switch {
	case buf.Err() != nil:
		return buf.Err()
	case c.worker.closed:
		return ErrWorkerClosed
	case c.out.refusal != nil:
		return c.out.refusal
	case c.out.pending >= wire.MaxPending:
		return c.errorf("%w: the limit is %d; wait for some, or have the peer post receives",
			endpoint.ErrTooManyPending, wire.MaxPending)
	}
	return nil
}

// pumpQueue begins queued sends, in order, as far as room and credit go.
func (c *Session) pumpQueue() (o outcome) {
	for s := c.out.queued.first(); s != nil; s = c.out.queued.first() {
		size := s.buf.Len()
		eager := !s.Sync && c.policy.Eager(size)
		if cost := wire.Cost(size); eager && cost > c.credit.have {
			if !c.credit.exhausted {
				return o | c.askCredit(cost)
			}
			eager = false
		}
		var begun outcome
		if eager && !s.source().waiting() && s.exposure.registration == nil {
			begun = c.sendQueuedEager(s)
		} else {
			begun = s.source().announce()
		}
		if begun != moved {
			return o | begun
		}
		o = moved
	}
	return o
}

func (c *Session) sendQueuedEager(s *send) outcome {
	switch data, ready, err := s.source().whole(); {
	case err != nil:
		s.bufferFailed(err)
	case !ready:
		return bufferNotReady
	case !c.sendEager(s.header(), data):
		return refused
	default:
		s.sent()
	}
	return moved
}
