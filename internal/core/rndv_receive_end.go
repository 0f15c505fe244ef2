package core

import (
	"time"

	"github.com/tagwire/tagwire/internal/wire"
)

// This file ends the receiver's side of a rendezvous, in time or early.

// cancelGrace is how long a receive that is cancelled after it has matched gets
// to finish. The message cannot be put back, so it is dropped only if it does
// not come in this time.
const cancelGrace = 250 * time.Millisecond

// endTransfer completes a receive that had matched an announcement, once neither the link
// nor the peer can reach its buffer.
func (r *receive) endTransfer(err error) {
	m := r.msg
	if r.reading() && m.session.ended == nil {
		r.stopRead(err)
		return
	}
	if err != nil {
		r.exposure.retire(r.buf)
	}
	r.exposure.revoke(m.session, r)
	if r.exposure.revoking {
		r.machine.Stop() // so pieces that still come are dropped
		r.node.leave()
		if !r.deferred.set {
			r.deferred = deferredResult{true, err}
		}
		return
	}
	r.endGrace()
	r.node.leave()
	r.inScope.leave()
	if r.granted {
		m.session.in.granted--
	}
	r.regrant.have.Clear()
	r.regrant.wasCut, r.regrant.due = false, false
	r.msg, r.planned, r.granted, r.owesStop, r.deferred = nil, false, false, false, deferredResult{}
	r.target().complete(m.status(), err)
	m.removeAnnouncement()
	r.worker.release(m)
}

func (r *receive) revoked() {
	if !r.reading() {
		r.endTransfer(r.deferred.err)
	}
}

// bufferFailed gives up a transfer whose bytes cannot be stored.
func (r *receive) bufferFailed(err error) {
	m := r.msg
	m.session.post(wire.Header(wire.Stop, m.number, uint64(wire.Abandoned), 0))
	r.endTransfer(m.session.errorf("%v: %w", m, err))
}

func (r *receive) cancelMatched(cause error) {
	if r.cause != nil {
		return
	}
	handle := r.Handle()
	r.cause, r.grace = cause, time.AfterFunc(cancelGrace, func() {
		r.worker.Lock()
		defer r.worker.Unlock()
		switch {
		case !handle.Pending() || r.deferred.set:
		case r.flushing():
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
	sess := r.msg.session
	if sess.ended != nil { // the receive fails once the link has closed
		return
	}
	if r.msg.onDevice && r.reading() {
		// Stop makes the send succeed, and its user may then free memory that the read has open.
		r.owesStop = true
	} else {
		sess.post(wire.Header(wire.Stop, r.msg.number, uint64(wire.Abandoned), 0))
	}
	if r.granted && r.machine.Stop() && !r.exposure.evict(sess, r) {
		sess.advance(r)
	} else {
		r.endTransfer(r.dropped())
	}
	sess.process()
}

func (r *receive) dropped() error {
	if r.target().waiting() {
		return r.msg.session.errorf("%v: %w", r.msg, droppedForStream(r.cause))
	}
	return r.msg.session.errorf("%v had been matched, did not arrive in time and is dropped: %w", r.msg, r.cause)
}
