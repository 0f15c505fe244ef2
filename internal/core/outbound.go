package core

import (
	"fmt"
	"math"
	"slices"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
)

// An outbound is the part of a send that only device memory needs.
//
// A send whose stream is busy is announced all the same, so that it keeps its place
// in the order and holds up nothing. Its key or its pieces follow.
type outbound struct {
	send    *send
	stager  *stager
	span    device.Span
	busy    *device.Watch // nil once the work on the stream has finished
	key     []byte        // not empty while span is exposed
	owesKey bool          // the announcement promised a Key frame
	ready   []byte        // what the next frame is cut from
}

// watchDevice prepares a send of device memory that has been admitted.
func (s *send) watchDevice(c *Session, span device.Span) (err error) {
	o := &outbound{send: s, stager: c.worker.staging(), span: span}
	if o.busy, err = o.stager.watcher().WatchStream(span, o.streamDone); err != nil {
		return c.errorf("%w", streamError(err))
	}
	s.device = o
	return nil
}

func streamError(err error) error {
	return fmt.Errorf("waiting for the work on the buffer's stream: %w", err)
}

func (o *outbound) streamDone(err error) {
	s, c := o.send, o.send.session
	switch o.busy = nil; {
	case err != nil:
		o.fail(streamError(err))
	case !s.announced:
	case s.machine.Matched():
		c.out.pushing.push(&s.node)
	case o.owesKey:
		o.key = c.devices.expose(c, o.span)
		s.machine = rndv.NewSender(o.span.Len(), len(o.key) > 0)
		c.control = append(c.control, frame{wire.Header(wire.Key, s.number, 0, 0), slices.Clone(o.key)})
	}
	c.pumpNow()
}

func (o *outbound) fail(err error) {
	s := o.send
	err = s.session.errorf("%v: %w", s, err)
	s.lost(err)
	s.giveUp(s.announced, err)
}

// begin sends the first frame of the oldest queued send. The outcome is zero while
// an eager message is on its way to the host.
func (o *outbound) begin(eager bool) outcome {
	s, c := o.send, o.send.session
	if !eager || o.busy != nil {
		return o.announce()
	}
	data, err := c.devices.eager.fetch(o, 0, o.span.Len())
	switch {
	case err != nil:
		o.fail(err)
	case data == nil:
		return 0
	case !c.sendEager(s.header(), data):
		return refused
	default:
		s.sent()
	}
	return moved
}

func (o *outbound) announce() outcome {
	s, c := o.send, o.send.session
	if c.devices.reads(c) && o.busy == nil && len(o.key) == 0 {
		o.key = c.devices.expose(c, o.span)
	}
	o.owesKey = c.devices.reads(c) && o.busy != nil
	// Notes that came of exposing go first.
	if c.pumpControl()&refused != 0 || !c.emitAnnouncement(s, o.key, o.owesKey || len(o.key) > 0) {
		return refused
	}
	return moved
}

// stage reports whether the next piece is on the host. If not, the send has left
// the list of those that are pushing, or is first in it and waits for a download.
func (o *outbound) stage() bool {
	s, c := o.send, o.send.session
	if o.busy != nil {
		s.node.leave()
		return false
	}
	step := s.machine.Next(math.MaxInt)
	if step.Action == rndv.Write { // the lane cannot write from a device
		s.machine.Failed(step)
	}
	to := step.Offset + step.Len
	if s.node.next != nil { // what is fetched beyond this turn would be thrown away
		to = min(to, (step.Offset>>turnBits+1)<<turnBits)
	}
	var err error
	if o.ready, err = c.devices.pieces.fetch(o, step.Offset, to); err != nil {
		o.fail(err)
	}
	return o.ready != nil
}

// release returns once the device has let go of the buffer.
func (o *outbound) release() {
	d := &o.send.session.devices
	if o.busy != nil {
		o.stager.drop(o.busy)
	}
	if d.eager.of == o {
		d.eager.reset()
	}
	if d.pieces.of == o {
		d.pieces.reset()
	}
	if len(o.key) > 0 {
		d.companion.use().Revoke(o.key)
	}
	o.send.device = nil
}
