package core

import (
	"cmp"
	"fmt"

	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl/mem"
)

// sent notes that the link has accepted the last of the message.
func (s *send) sent() {
	if !s.session.held {
		s.finish(nil)
		return
	}
	s.withdraw()
	s.session.out.unflushed.push(&s.node)
}

// withdraw ends the send's part in a rendezvous, if it has one.
func (s *send) withdraw() {
	if s.announced {
		s.announced, s.deferred = false, deferredResult{}
		s.session.out.announced.Delete(s.number, 0)
	}
	s.source().withdraw()
}

// finish completes the send, once the peer cannot reach its buffer.
func (s *send) finish(err error) {
	sess := s.session
	if err != nil {
		s.exposure.retire(s.buf)
	}
	s.withdraw()
	if s.exposure.revoking {
		s.deferred = deferredResult{true, err}
		sess.remote.revoking.push(&s.node)
		return
	}
	s.node.leave()
	s.inScope.leave()
	sess.out.pending--
	status := request.Status{Source: sess.worker.config.ID, Tag: s.tag, Len: s.buf.Len(), Immediate: s.immediate}
	if s.uncounted && err == nil {
		sess.traffic.sent(status.Len)
	}
	s.buf, s.uncounted, s.deferred = mem.Buffer{}, false, deferredResult{}
	s.source().complete(status, err)
}

func (s *send) revoked() {
	if s.deferred.set { // otherwise its last frames have yet to leave the process
		s.finish(s.deferred.err)
	}
}

// fail finishes a send that was accepted, and records the loss.
func (s *send) fail(err error) {
	s.lost(err)
	s.finish(err)
}

// bufferFailed ends a send whose bytes cannot be had.
func (s *send) bufferFailed(err error) {
	err = s.session.errorf("%v: %w", s, err)
	s.lost(err)
	s.giveUp(s.announced, err)
}

// lost keeps the error of a send for the call that is to report it: the endpoint's Close
// for the plain scope and for notifications, and Flush for any other scope.
func (s *send) lost(err error) {
	first := &s.scope.loss
	if s.scope.id == 0 || s.isActive() && s.tag == 0 {
		first = &s.session.closing.loss
	}
	*first = cmp.Or(*first, err)
}

// giveUp ends a send early, once the link has let go of its buffer.
func (s *send) giveUp(tellPeer bool, err error) {
	sess := s.session
	if sess.ended != nil || s.deferred.set { // the send ends once the link has closed, or has let go
		return
	}
	if s.writing() {
		s.stopWrite(err)
		return
	}
	if tellPeer {
		sess.post(wire.Header(wire.Cancel, s.number, 0, 0))
	}
	s.finish(err)
}

// Cancel never waits for the peer, though it may for a device.
func (s *send) Cancel(cause error) {
	if s.completing {
		return
	}
	sess := s.session
	if s.node.in == &sess.out.unflushed && sess.flush() == progressed {
		return // the link was only gathering it with others, and it has left
	}
	s.cancel(cause)
	sess.processNow()
}

func (s *send) cancel(cause error) {
	// Had it needed no registration, the send would have been announced by now. It is announced
	// here, so that a receive that waits for it fails with ErrAborted on every lane alike.
	if s.exposure.registration != nil && !s.announced && s.session.ended == nil {
		s.session.emitAnnouncement(s, nil, false)
	}
	s.giveUp(s.announced, s.session.errorf("%v: %s: %w", s, s.obstacle(), cause))
}

func (s *send) String() string {
	switch s.scope.id {
	case wire.ActiveScope:
		return fmt.Sprintf("message of %d bytes to handler %d", s.buf.Len(), s.active.handler)
	case wire.ReplyScope:
		return fmt.Sprintf("reply of %d bytes", s.buf.Len())
	}
	return fmt.Sprintf("send of %d bytes with tag %d", s.buf.Len(), s.tag)
}

// waitsFor says what a pending send is waiting for.
func (s *send) waitsFor() Need {
	switch {
	case s.session.primary == nil || s.session.resuming():
		return NeedsConnection
	case s.source().waiting():
		return NeedsStream
	case s.deferred.set:
		return NeedsTransfer
	case !s.announced && s.isActive() && !s.session.activeOut.knows(s.active.handler):
		return NeedsAnswer
	case !s.announced:
		return NeedsRoom
	case s.machine.Matched():
		return NeedsTransfer
	}
	return NeedsReceive
}

// obstacle is waitsFor as a part of an error.
func (s *send) obstacle() string {
	switch need := s.waitsFor(); {
	case need == NeedsConnection:
		return s.session.connectionObstacle()
	case need == NeedsStream:
		return "the work on the buffer's stream has not finished"
	case need == NeedsAnswer:
		return "the peer has not said whether it has that handler; it may be stopped or slow"
	case need == NeedsRoom && s.isActive():
		return "the peer has not handled what was sent before; it may be stopped, or its handlers slow"
	case need == NeedsRoom:
		return "the peer is not taking in what was sent before; it may be stopped or slow"
	case need == NeedsTransfer:
		return "a receive had matched it, and the transfer had not finished"
	case s.isActive():
		return "the handler has not asked for the data"
	case s.scope.id == wire.ReplyScope:
		return "the caller has not asked for the data; it may be stopped or slow"
	case s.session.credit.exhausted:
		return "the peer posted no matching receive, and has no room for more unmatched messages"
	default:
		return "the peer posted no matching receive"
	}
}

// awaitedStep says what the peer must do to take in an announced send.
func (s *send) awaitedStep() string {
	if s.isActive() {
		return "handling it"
	}
	return "posting a matching receive"
}
