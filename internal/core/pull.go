package core

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

// This file drives the receiver's side of rendezvous.

var errNotGranted = errors.New("the transfer has not been granted")

// pumpGrants tells the peer which of its announcements have been matched.
func (c *Session) pumpGrants() (o outcome) {
	for ; !c.in.granting.empty(); o = moved {
		r := c.in.granting.first()
		if !r.planned && !c.plan(r) {
			return o
		}
		if !c.emit(wire.Header(wire.Grant, r.msg.number, uint64(r.grant.From), uint64(r.grant.To)), r.exposure.key) {
			return o | refused
		}
		r.granted = true
		r.node.leave()
		c.advance(r)
	}
	return o
}

// plan decides how the bytes of a receive will come. It reports false while the buffer is being registered.
func (c *Session) plan(r *receive) bool {
	n := min(r.msg.size, r.capacity)
	readable, writable := r.target().access(n)
	r.grant = c.policy.Plan(n, readable, writable)
	if r.grant.Writable {
		if !r.exposure.expose(c, r.buf, tl.WriteAccess) {
			return false
		}
		if !r.exposure.exposed() {
			r.grant = c.policy.Plan(n, readable, false)
		}
	}
	r.planned, r.machine = true, rndv.NewReceiver(r.grant)
	return true
}

// advance acts on a change in a granted receive's machine.
func (c *Session) advance(r *receive) {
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
func (c *Session) pumpPulls() (o outcome) {
	for left := pumpBytes; c.nextReceive() != nil; o = moved {
		r := c.nextReceive()
		switch step := r.machine.Next(tl.MaxCopy); {
		case step.Action == rndv.SendRelease && r.msg.onDevice && len(c.control) > 0:
			return o // the read may have queued notes, which the peer needs first
		case step.Action == rndv.SendRelease:
			if !c.emit(wire.Header(wire.Release, r.msg.number, uint64(step.Len), 0), nil) {
				return o | refused
			}
			r.machine.Did(step)
			c.advance(r)
		case c.remote.reads == maxEachWay:
			c.remote.toRead.push(&r.node)
		case left <= 0:
			return o | paused
		default:
			left -= r.startRead().Len
		}
	}
	return o
}

// announcement returns the message that a frame names, or nil if its transfer
// has ended here and the frame crossed with the news.
func (c *Session) announcement(h tl.Header) (*message, error) {
	number := wire.Transfer(h)
	if number >= c.in.next {
		return nil, errNoSuchTransfer
	}
	return c.in.announced.Get(number, 0), nil
}

// grantee is announcement for a frame that must follow the grant.
func (c *Session) grantee(h tl.Header) (*receive, error) {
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
func (c *Session) pieceFor(h tl.Header, n int) (*receive, error) {
	r, err := c.grantee(h)
	if r == nil || r.machine.Stopped() {
		return nil, err
	}
	if err := r.machine.Accepts(wire.Int(h.W1), n); err != nil {
		return nil, err
	}
	return r, nil
}

func (c *Session) onPiece(h tl.Header, body []byte) error {
	r, err := c.pieceFor(h, len(body))
	if r == nil {
		return err
	}
	offset := wire.Int(h.W1)
	if r.consume != nil && (offset%sinkUnit != 0 || len(body)%sinkUnit != 0 && offset+len(body) != r.grant.To) {
		return fmt.Errorf("it does not start and end on a multiple of %d bytes", sinkUnit)
	}
	if err := r.target().storePiece(body, offset); err != nil {
		r.bufferFailed(err)
		return nil
	}
	c.stored(r, h, len(body))
	return nil
}

// stored notes that a piece of n bytes is in.
func (c *Session) stored(r *receive, h tl.Header, n int) {
	r.machine.OnPiece(wire.Int(h.W1), n)
	c.advance(r)
}

func (c *Session) onFinish(h tl.Header) error {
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

func (c *Session) onCancel(h tl.Header) error {
	m, err := c.announcement(h)
	switch {
	case m == nil:
	case m.receive != nil && m.receive.verdict.reached:
	case m.receive != nil && m.receive.granted && m.receive.machine.Stopped():
		m.receive.endTransfer(m.receive.dropped())
	default:
		m.withdraw(c.errorf("%v: %w: the sender cancelled it", m, endpoint.ErrAborted))
	}
	return err
}
