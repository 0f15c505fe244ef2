package peer

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/memcopy"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

// This file drives the receiver's side of rendezvous.

// cancelGrace is how long a receive that is cancelled after it has matched gets
// to finish. The message cannot be put back, so it is dropped only if it does
// not come in this time.
const cancelGrace = 250 * time.Millisecond

var errNotGranted = errors.New("the transfer has not been granted")

// pumpGrants tells the peer which of its announcements have been matched.
func (c *Conn) pumpGrants() (o outcome) {
	for ; !c.in.granting.empty(); o = moved {
		r := c.in.granting.first()
		if !r.planned {
			c.plan(r)
		}
		if !c.emit(wire.Header(wire.Grant, r.msg.number, uint64(r.grant.From), uint64(r.grant.To)), r.ownKey) {
			return o | refused
		}
		r.granted = true
		r.node.leave()
		c.advance(r)
	}
	return o
}

func (c *Conn) plan(r *receive) {
	n := min(r.msg.size, r.buf.Len())
	readable := len(r.msg.data) > 0 && c.policy.MayRead(n)
	writable := c.policy.MayWrite(n)
	if r.sink, _ = r.guard.(tl.Sink); r.sink != nil {
		_, viewable := c.oneSided.(tl.Viewer)
		readable, writable = readable && viewable, false
	}
	if r.device != nil || r.msg.onDevice { // only the device lane reaches a device, and only from one
		readable, writable = r.device != nil && r.msg.onDevice && len(r.msg.data) > 0 && c.devices.reads(c), false
	}
	r.grant = c.policy.Plan(n, readable, writable)
	if r.grant.Writable {
		var exposed bool
		if r.ownKey, exposed = c.exposer.Expose(r.ownKey, r.buf, tl.WriteAccess); !exposed {
			r.grant = c.policy.Plan(n, readable, false)
		}
	}
	r.planned, r.machine = true, rndv.NewReceiver(r.grant)
}

// advance acts on a change in a granted receive's machine.
func (c *Conn) advance(r *receive) {
	switch r.machine.Next(tl.MaxCopy).Action {
	case rndv.Wait:
		r.node.leave()
	case rndv.Done:
		if r.machine.Stopped() {
			r.endTransfer(r.dropped())
		} else {
			c.traffic.received(r.msg.size)
			r.endTransfer(r.truncation(r.msg.size))
		}
	default:
		if r.node.in == nil {
			c.in.pulling.push(&r.node)
			c.schedule()
		}
	}
}

// pumpPulls does the reads of granted receives, the oldest first.
func (c *Conn) pumpPulls() (o outcome) {
	for left := pumpBytes; !c.in.pulling.empty(); o = moved {
		r := c.in.pulling.first()
		switch step := r.machine.Next(tl.MaxCopy); {
		case step.Action == rndv.SendRelease && r.device != nil && len(c.control) > 0:
			return o // notes that came of the read go first
		case step.Action == rndv.SendRelease:
			if !c.emit(wire.Header(wire.Release, r.msg.number, uint64(step.Len), 0), nil) {
				return o | refused
			}
			r.machine.Did(step)
		case r.device != nil:
			r.device.read(step)
		case c.mover.link != nil:
			c.mover.toRead.push(&r.node)
			continue
		case left <= 0:
			return o | paused
		default:
			if err := c.read(r, step); err != nil {
				c.fellBack("read", err)
				r.machine.Failed(step)
				break
			}
			r.machine.Did(step)
			left -= step.Len
			if endsTurn(step) {
				c.in.pulling.push(&r.node)
			}
		}
		c.advance(r)
	}
	return o
}

func (c *Conn) read(r *receive, step rndv.Step) error {
	if r.sink != nil {
		return c.oneSided.(tl.Viewer).View(r.sink, r.msg.data, step.Offset, step.Len)
	}
	return c.oneSided.Read(r.buf, r.msg.data, step.Offset, step.Len)
}

// announcement returns the message that a frame names, or nil if its transfer
// has ended here and the frame crossed with the news.
func (c *Conn) announcement(h tl.Header) (*message, error) {
	number := wire.Transfer(h)
	if number >= c.in.next {
		return nil, errNoSuchTransfer
	}
	return c.in.announced.Get(number, 0), nil
}

// grantee is announcement for a frame that must follow the grant.
func (c *Conn) grantee(h tl.Header) (*receive, error) {
	m, err := c.announcement(h)
	switch {
	case m == nil:
		return nil, err
	case m.receive == nil || !m.receive.granted:
		return nil, errNotGranted
	}
	return m.receive, nil
}

// pieceFor returns the receive that wants a piece of n bytes, or nil.
func (c *Conn) pieceFor(h tl.Header, n int) (*receive, error) {
	r, err := c.grantee(h)
	if r == nil || r.machine.Stopped() {
		return nil, err
	}
	if err := r.machine.Accepts(wire.Int(h.W1), n); err != nil {
		return nil, err
	}
	return r, nil
}

func (c *Conn) onPiece(h tl.Header, body []byte) error {
	r, err := c.pieceFor(h, len(body))
	switch offset := wire.Int(h.W1); {
	case r == nil:
		return err
	case r.device != nil:
		if !r.device.take(body, offset) {
			return nil
		}
	case r.sink == nil:
		r.store(body, offset)
	case offset%sinkUnit != 0 || len(body)%sinkUnit != 0 && offset+len(body) != r.grant.To:
		return fmt.Errorf("it does not start and end on a multiple of %d bytes", sinkUnit)
	default:
		for part := range slices.Chunk(body, tl.MaxCopy) {
			r.sink.Consume(offset, part)
			offset += len(part)
		}
	}
	c.stored(r, h, len(body))
	return nil
}

// stored notes that a piece of n bytes is in.
func (c *Conn) stored(r *receive, h tl.Header, n int) {
	if h.W2 == wire.Lent {
		c.post(wire.Header(wire.Release, r.msg.number, uint64(n), 0))
	}
	r.machine.OnPiece(wire.Int(h.W1), n)
	c.advance(r)
}

// A Partial is a [Guard] whose receive may fill only part of a buffer.
type Partial interface {
	// Whole returns the length of that buffer.
	Whole() int
}

// store copies a piece that fits into the receive's host memory.
func (r *receive) store(piece []byte, offset int) {
	to, contiguous := r.buf.Bytes()
	if !contiguous {
		r.buf.CopyIn(piece, offset)
		return
	}
	whole := r.grant.To
	if p, ok := r.guard.(Partial); ok {
		whole = p.Whole()
	}
	memcopy.Part(to[offset:], piece, whole)
}

func (c *Conn) onFinish(h tl.Header) error {
	r, err := c.grantee(h)
	if r == nil {
		return err
	}
	if err := r.machine.OnFinish(wire.Int(h.W1)); err != nil {
		return err
	}
	c.advance(r)
	return nil
}

func (c *Conn) onCancel(h tl.Header) error {
	m, err := c.announcement(h)
	switch {
	case m == nil:
	case m.receive != nil && m.receive.verdict.reached:
	case m.receive != nil && m.receive.granted && m.receive.machine.Stopped():
		m.receive.endTransfer(m.receive.dropped())
	default:
		m.withdraw(c.errorf("%v: %w: the sender cancelled it", m, fault.ErrAborted))
	}
	return err
}

// endTransfer completes a receive that had matched an announcement, once the link
// has let go of its buffer.
func (r *receive) endTransfer(err error) {
	m := r.msg
	if r.reading() {
		r.machine.Stop()
		if r.device != nil {
			r.device.interrupt(err)
		} else {
			m.conn.interrupt(r, &r.verdict, err)
		}
		return
	}
	if len(r.ownKey) > 0 {
		m.conn.exposer.Revoke(r.ownKey)
		r.ownKey = r.ownKey[:0]
	}
	r.endGrace()
	r.node.leave()
	r.msg, r.sink, r.planned, r.granted, r.verdict = nil, nil, false, false, verdict{}
	if r.device != nil {
		r.device.land(m.status(), err, nil)
	} else {
		r.finish(m.status(), err)
	}
	m.retire()
	r.hub.release(m)
}

func (r *receive) cancelMatched(cause error) {
	if r.cause != nil {
		return
	}
	handle := r.Handle()
	r.cause, r.grace = cause, time.AfterFunc(cancelGrace, func() {
		r.hub.Lock()
		defer r.hub.Unlock()
		switch {
		case !handle.Pending() || r.verdict.reached:
		case r.landing():
			r.device.abandon(cause)
		default:
			r.abandon()
		}
	})
}

func (r *receive) endGrace() {
	if r.cause != nil {
		r.grace.Stop()
		r.cause, r.grace = nil, nil
	}
}

// abandon gives up a matched message. If the peer may be writing to the buffer and
// cannot be shut out, the receive stays pending until it says that it has stopped,
// or fails.
func (r *receive) abandon() {
	c := r.msg.conn
	if r.device != nil && r.reading() {
		r.device.owesStop = true
	} else {
		c.post(wire.Header(wire.Stop, r.msg.number, uint64(wire.Abandoned), 0))
	}
	if r.granted && r.machine.Stop() && !r.evictWriter() {
		c.advance(r)
	} else {
		r.endTransfer(r.dropped())
	}
	c.pump()
}

// evictWriter takes the write key back by force, if the link can.
func (r *receive) evictWriter() bool {
	link, ok := r.msg.conn.link.(tl.Evictor)
	if !ok || !link.Evict(r.ownKey) {
		return false
	}
	r.ownKey = r.ownKey[:0]
	return true
}

func (r *receive) dropped() error {
	if r.device != nil && r.device.busy != nil {
		return r.msg.conn.errorf("%v: %w", r.msg, droppedForStream(r.cause))
	}
	return r.msg.conn.errorf("%v had been matched, did not arrive in time and is dropped: %w", r.msg, r.cause)
}
