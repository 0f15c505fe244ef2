package core

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/tagwire/tagwire/internal/resend"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

// This file carries transfers across the loss of a link. Their frames are not kept. Instead a send
// stays pending until the receiver confirms it, and after a cut the receiver grants again, for one
// missing range at a time. Keys die with their link, so those bytes go as pieces.

// maxRanges bounds the record of one message's pieces, which grows only while they come out of order.
const maxRanges = 1 << 18

// A regrant is what a receive needs in order to ask again for what it lacks.
type regrant struct {
	have   resend.Ranges // the pieces that have come
	wasCut bool          // the transfer has been cut, so only those count
	due    bool          // a Regrant must go before more can come
}

// sendsInOrder returns the announced sends. The table's own order is random, and would show in the frames.
func (sess *Session) sendsInOrder() []*send {
	return slices.SortedFunc(sess.out.announced.All(), func(a, b *send) int { return cmp.Compare(a.number, b.number) })
}

// messagesInOrder is sendsInOrder for the peer's announcements.
func (sess *Session) messagesInOrder() []*message {
	return slices.SortedFunc(sess.in.announced.All(), func(a, b *message) int { return cmp.Compare(a.number, b.number) })
}

// suspendExposures returns the exposures of a link that is about to close. They count as being
// revoked until it has, since the link may not be called meanwhile.
func (sess *Session) suspendExposures() (suspended []*exposure) {
	suspend := func(x *exposure) {
		x.dropRegistration(sess)
		if x.exposed() && x.memory != nil {
			x.revoking = true
			suspended = append(suspended, x)
		}
	}
	for _, s := range sess.sends() {
		if s.device == nil {
			suspend(&s.exposure)
			s.triedExpose = false
		}
	}
	for m := range sess.in.announced.All() {
		if m.receive != nil {
			suspend(&m.receive.exposure)
		}
	}
	for _, sh := range sess.serving.shares.appendTo(nil) {
		suspend(&sh.exposures[0])
		suspend(&sh.exposures[1])
	}
	return suspended
}

// restartTransfers is called once the links that were cut use no buffer.
func (sess *Session) restartTransfers() {
	sess.control = slices.DeleteFunc(sess.control, func(f frame) bool { return wire.KindOf(f.header) == wire.Grant })
	for _, s := range sess.sendsInOrder() {
		s.restart()
	}
	for _, s := range sess.remote.revoking.appendTo(nil) {
		s.revoked()
	}
	for _, m := range sess.messagesInOrder() {
		m.restart()
	}
	sess.restartAccesses()
}

func (s *send) restart() {
	if s.writing() {
		s.Transferred(errNoLink)
	}
	if !s.announced { // it had been cancelled
		return
	}
	s.node.leave()
	s.machine = rndv.NewSender(s.buf.Len(), s.device != nil && s.device.exposed())
	if s.device != nil {
		s.session.devices.pieces.Drop(s.device.buffer)
	}
}

func (m *message) restart() {
	sess, r := m.session, m.receive
	if !m.onDevice {
		m.data = m.data[:0]
	}
	switch {
	case m.prefetching:
		sess.post(wire.Header(wire.Grant, m.number, 0, uint64(m.size)))
	case r == nil:
	case r.reading() && !m.onDevice:
		r.regrant.wasCut, r.regrant.due = true, true
		r.Transferred(errNoLink)
	case r.deferred.set:
		r.revoked()
	case r.granted:
		r.regrant.wasCut, r.regrant.due = true, true
		sess.advance(r)
	default:
		r.planned = false
	}
}

// queueRegrant has a receive ask for the next range that it lacks, once no read uses its buffer.
func (r *receive) queueRegrant() {
	switch sess := r.msg.session; {
	case r.reading():
	case r.machine.Stopped():
		r.endTransfer(r.dropped())
	default:
		r.machine, r.regrant.due = rndv.Receiver{}, true
		sess.in.granting.push(&r.node)
		sess.schedule()
	}
}

// sendRegrant asks for the first range that the receive lacks, or confirms the message if there
// is none. It reports false if the link is full.
func (r *receive) sendRegrant() bool {
	sess := r.msg.session
	from, to := r.regrant.have.FirstGap(r.grant.To)
	if from == to {
		confirmed := sess.emit(r.msg.confirmation(), nil)
		if confirmed {
			r.succeed()
		}
		return confirmed
	}
	if !sess.emit(wire.Header(wire.Regrant, r.msg.number, uint64(from), uint64(to)), nil) {
		return false
	}
	r.machine, r.regrant.due = rndv.ResumeReceiver(from, to), false
	r.node.leave()
	return true
}

// confirmation returns the frame that tells the sender that the whole message has come.
func (m *message) confirmation() tl.Header {
	return wire.Header(wire.Stop, m.number, uint64(wire.Received), 0)
}

// lacksPieces reports whether a receive that has had all that it last asked for must ask for more.
func (r *receive) lacksPieces() bool {
	from, to := r.regrant.have.FirstGap(r.grant.To)
	return r.regrant.wasCut && from < to
}

// recordPiece notes a piece that has been stored.
func (r *receive) recordPiece(h tl.Header, n int) {
	r.regrant.have.Add(wire.Int(h.W1), wire.Int(h.W1)+n)
	if r.regrant.have.Len() > maxRanges {
		r.msg.session.protocolError(h, errors.New("the pieces leave too many gaps"))
	}
}

// restartAccesses ends the transfers of puts and gets, and has each region opened again, for the
// keys that the next link may give.
func (sess *Session) restartAccesses() {
	all := &sess.accessing
	for _, a := range slices.Backward(all.transferring.appendTo(nil)) {
		a.Transferred(errNoLink)
	}
	for r := range maps.Values(all.regions) {
		r.needsOpen = true
	}
	all.openIsStale = all.opening != nil
	for _, sh := range sess.serving.shares.appendTo(nil) {
		if sh.ended {
			sh.dropIfUnreachable()
		}
	}
}
