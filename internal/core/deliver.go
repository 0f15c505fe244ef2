package core

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/sys/memcopy"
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
	sess, cost := p.session, wire.Cost(len(body))
	race.Sync()
	if wire.KindOf(h) != wire.Eager || cost > sess.credit.given || len(body) > tl.MaxCopy || sess.fatal != nil || p.rail != nil {
		return p.deliverOther(h, body)
	}
	sess.tookEager(len(body), cost)
	into, matched := sess.worker.scopes.find(wire.EagerScope(h)).posted.Match(sess.peer, h.W1)
	if matched && !into.probe {
		if room, plain := into.room(len(body), h.W2); plain {
			copyBody(room, body)
			into.buf = mem.Buffer{}
			if status := sess.eagerStatus(h, body); into.NobodyWaits() {
				into.Succeed(status)
			} else {
				into.Complete(status, nil)
			}
		} else {
			into.fill(sess.eagerStatus(h, body), body)
		}
		sess.worker.budget.refund(cost)
	} else {
		sess.keepEager(h, body, into)
	}
	sess.considerTopUp()
	return !sess.worker.Satisfied()
}

func (sess *Session) eagerStatus(h tl.Header, body []byte) request.Status {
	return request.Status{Source: sess.peer, Tag: h.W1, Len: len(body), Immediate: h.W2}
}

// keepEager copies a message for the probe that has matched it, or for a later receive if probe is nil.
func (sess *Session) keepEager(h tl.Header, body []byte, probe *receive) {
	m := sess.worker.newMessage(sess, body)
	m.scopeID, m.tag, m.immediate, m.size, m.cost = wire.EagerScope(h), h.W1, h.W2, len(body), wire.Cost(len(body))
	sess.worker.scopes.find(m.scopeID).arrive(m, probe)
}

// copyBody copies a body that fits.
func copyBody(room, body []byte) {
	if len(body) == 8 { // a number, for which copy's call costs more than its work
		*(*[8]byte)(room) = [8]byte(body)
	} else {
		memcopy.Part(room, body, 0)
	}
}

func (p *path) deliverOther(h tl.Header, body []byte) bool {
	sess := p.session
	if sess.fatal != nil {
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
		err = sess.dispatch(h, body)
	}
	if err != nil {
		sess.protocolError(h, err)
	}
	// The goroutine that an active message has woken may be the poller. If it left now, the next
	// message would wait for its handler to return.
	return sess.fatal == nil && sess.inputPaused == 0 && (wire.KindOf(h) == wire.Active || !sess.worker.Satisfied())
}

// protocolError notes that a frame breaks the protocol, unless an earlier one has.
func (sess *Session) protocolError(h tl.Header, err error) {
	if sess.fatal == nil {
		sess.fatal = sess.errorf("%w: %w in a frame (%v): %w", endpoint.ErrPeerFailed, endpoint.ErrProtocol, wire.KindOf(h), err)
	}
}

// dispatch handles any frame but a good eager one.
func (sess *Session) dispatch(h tl.Header, body []byte) error {
	kind := wire.KindOf(h)
	switch {
	case !kind.Known() || kind.ForDevices() && !sess.devices.shared || kind.ForRecovery() && sess.recovery == nil:
		return errors.New("there is no such kind")
	case len(body) > kind.MaxBody():
		return fmt.Errorf("its body has %d bytes, and the limit is %d", len(body), kind.MaxBody())
	case kind == wire.Eager:
		return errNoCredit(len(body))
	case !kind.Numbered() && wire.Transfer(h) != 0:
		return errors.New("it names a transfer")
	case sess.closing.gotAck && kind != wire.Abort && (kind != wire.Piece || sess.bulk.channel == nil):
		return errors.New("it follows the last frame")
	case len(sess.control) > maxControl:
		return errors.New("the peer goes on sending and reads none of the answers")
	}

	switch kind {
	case wire.Announce, wire.AnnounceDevice:
		return sess.onAnnounce(h, body)
	case wire.Key:
		return sess.onKey(h, body)
	case wire.DeviceNote:
		return sess.deviceLink().DeliverNote(body)
	case wire.Grant, wire.Regrant, wire.Release, wire.Stop:
		return sess.onReceiverFrame(h, body)
	case wire.Piece:
		return sess.onPiece(h, body)
	case wire.Finish:
		return sess.onFinish(h)
	case wire.Cancel:
		return sess.onCancel(h)
	case wire.Credit:
		return sess.onCredit(wire.Int(h.W1), wire.CreditReason(h.W2))
	case wire.Ask:
		return sess.onAsk(wire.Int(h.W1))
	case wire.Notice:
		sess.worker.scopes.find(h.W1).noticed(sess, body)
	case wire.Bye:
		return sess.onBye()
	case wire.ByeAck:
		return sess.onByeAck()
	case wire.Abort:
		sess.fatal = sess.errorf("%w: it %w the connection: %q", endpoint.ErrPeerFailed, endpoint.ErrAborted, body)

	case wire.Active:
		return sess.onActive(h, body)
	case wire.Reply:
		return sess.onEagerReply(h, body)
	case wire.Fail:
		sess.onFail(h, body)
	case wire.CancelCall:
		sess.onCancelCall(h)
	case wire.Lookup:
		return sess.onLookup(h)
	case wire.Found:
		return sess.onFound(h)
	case wire.Dequeued:
		return sess.onDequeued(wire.Int(h.W1))

	case wire.Open, wire.Get, wire.Atomic:
		return sess.onRequest(h, body)
	case wire.Put:
		return sess.onPut(h, body)
	case wire.Data:
		return sess.onData(h, body)
	case wire.Answer:
		return sess.onAnswer(h, body)
	case wire.Detach:
		sess.onDetach(h)
	case wire.Revoked:
		sess.onRevoked(h)
	case wire.Wake:
		sess.onWake(h)
	}
	return nil
}

var errAfterBye = errors.New("it follows the peer's goodbye")

func errNoCredit(size int) error {
	return fmt.Errorf("a message of %d bytes came without credit", size)
}

func (sess *Session) onAnnounce(h tl.Header, body []byte) error {
	var a wire.Announcement
	switch err := a.Parse(h, body); {
	case err != nil:
		return err
	case a.Transfer != sess.in.next:
		return fmt.Errorf("its number is %d, and %d is next", a.Transfer, sess.in.next)
	case sess.closing.gotBye:
		return errAfterBye
	case sess.in.announced.Len() >= maxAnnounced:
		return fmt.Errorf("more than %d messages are announced", wire.MaxPending)
	}
	if a.Scope == wire.ActiveScope {
		if err := sess.checkActive(a.Tag, wire.Envelope(a.Immediate), wire.Weight(len(a.Header), a.Size)); err != nil {
			return err
		}
	}
	if rc := sess.recovery; rc != nil && a.Transfer < rc.firstFreshKey && !a.OnDevice {
		a.Key = nil
	}
	m := sess.worker.newMessage(sess, a.Key)
	m.scopeID, m.tag, m.immediate = a.Scope, a.Tag, a.Immediate
	m.size, m.announced, m.number = a.Size, true, sess.in.next
	m.onDevice, m.keyDue = a.OnDevice, a.OnDevice && len(a.Key) == 0
	if a.Short {
		m.joinPrefetchable()
	}
	sess.in.announced.Put(m.number, 0, m)
	sess.in.next++
	sess.considerRails(a.Size)

	if a.Scope == wire.ActiveScope {
		sess.queueActive(a.Tag, wire.Envelope(a.Immediate), a.Header, m)
		return nil
	}
	scope := sess.worker.scopes.find(a.Scope)
	r, _ := scope.posted.Match(sess.peer, m.tag)
	scope.arrive(m, r)
	return nil
}

// arrive gives m to the receive that has matched it, or queues it if r is nil.
func (s *Scope) arrive(m *message, r *receive) {
	if r != nil {
		r.take(m)
		return
	}
	all := &s.worker.scopes
	if s == all.replies { // its call has ended
		m.discard()
		return
	}
	s.hold(m)
	if m.announced && m.session.closing.local || s == &all.unopened && all.discarded[m.scopeID] != nil {
		m.refuse()
	}
}
