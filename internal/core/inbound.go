package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/devbuf"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
)

// An inbound is the part of a receive that only device memory needs.
//
// While its stream is busy the receive matches as any other does, but puts off its
// grant, or keeps a copy of an eager message. Once the peer has no more part in it,
// the receive is landing: it needs no connection, and waits only for the device.
type inbound struct {
	receive *receive
	stager  *stager
	span    device.Span
	busy    *device.Watch // nil once the work on the stream has finished
	route   device.Route
	// Stop makes the send succeed, and its user may then free memory that a read has open.
	// So a receive that is abandoned during a read sends it only afterwards.
	owesStop bool

	filling *slab
	slabs   int   // being filled or uploaded
	err     error // the device's first

	landing bool
	held    []byte // an eager message that waits for the stream
	stored  bool   // it is landing, and its last slab has been sent off
	status  request.Status
	result  error
}

// watchDevice prepares a receive that is about to be posted, if its bytes go to a
// device. It reports false if it has completed the receive with an error.
func (r *receive) watchDevice() bool {
	if !hasDeviceBytes(r.buf) {
		return true
	}
	span := devbuf.Span(r.buf)
	if r.worker.closed {
		r.finish(request.Status{}, ErrWorkerClosed)
		return false
	}
	in := &inbound{receive: r, stager: r.worker.staging(), span: span, route: device.Route{Way: "host"}}
	var err error
	if in.busy, err = in.stager.watcher().WatchStream(span, in.streamDone); err != nil {
		r.finish(request.Status{}, streamError(err))
		return false
	}
	r.device = in
	return true
}

func (in *inbound) streamDone(err error) {
	r := in.receive
	if in.busy = nil; err != nil {
		in.err = streamError(err)
	}
	switch {
	case in.landing:
		in.store(in.held, 0)
		in.flush()
	case r.msg != nil:
		c := r.msg.session
		in.grant()
		c.pump()
	case err != nil:
		r.scope.posted.Cancel(&r.entry)
		r.finish(request.Status{}, in.err)
	}
}

// grant lets a transfer begin, unless the stream or the sender's key is awaited.
func (in *inbound) grant() {
	r, c := in.receive, in.receive.msg.session
	switch {
	case in.err != nil:
		in.stop()
	case in.busy == nil && !r.msg.keyDue:
		c.in.granting.push(&r.node)
		c.schedule()
	}
}

// take stores a piece. It reports false if the transfer has ended instead.
func (in *inbound) take(piece []byte, offset int) bool {
	in.store(piece, offset)
	stored := in.err == nil
	if !stored {
		in.stop()
	}
	return stored
}

// stop gives up a transfer because the device has failed.
func (in *inbound) stop() {
	m := in.receive.msg
	m.session.post(wire.Header(wire.Stop, m.number, uint64(wire.Abandoned), 0))
	in.receive.endTransfer(m.session.errorf("%v: %w", m, in.err))
}

// land completes the receive once the device has all of its bytes. If the message
// was eager, data is what fits of it.
func (in *inbound) land(status request.Status, result error, data []byte) {
	in.landing, in.status, in.result = true, status, result
	in.stager.landing.push(&in.receive.node)
	if in.busy != nil && len(data) > 0 {
		in.held = slices.Clone(data)
		return
	}
	in.store(data, 0)
	in.flush()
}

func (in *inbound) flush() {
	if in.filling != nil {
		in.upload()
	}
	if in.stored = true; in.slabs == 0 {
		in.complete()
	}
}

// abandon drops an eager message that still waits for the stream.
func (in *inbound) abandon(cause error) {
	if !in.stored {
		in.err = droppedForStream(cause)
		in.complete()
	}
}

func droppedForStream(cause error) error {
	return fmt.Errorf("it had been matched, and is dropped since the work on the buffer's stream has not finished: %w", cause)
}

func (in *inbound) complete() {
	r, status, err := in.receive, in.status, in.result
	if err == nil || errors.Is(err, endpoint.ErrTruncated) {
		if in.err != nil {
			err = &endpoint.PeerError{Peer: status.Source, Err: fmt.Errorf("a message of %d bytes with tag %d: %w", status.Len, status.Tag, in.err)}
		} else if c := r.worker.latest(status.Source); c != nil {
			c.devices.route = in.route
		}
	}
	r.endGrace()
	r.node.leave()
	r.finish(status, err)
}

// release is for a receive that has no slab.
func (in *inbound) release() {
	if in.busy != nil {
		in.stager.drop(in.busy)
	}
	in.receive.device = nil
}

// landing reports whether the receive waits for nothing but its device.
func (r *receive) landing() bool { return r.device != nil && r.device.landing }
