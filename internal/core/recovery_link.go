package core

import (
	"errors"

	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A resumableLink stands between the primary path and its link, in a session that can outlive
// them. It keeps the sequenced frames that leave, and counts those that arrive. So the other
// sessions pay nothing for that.
type resumableLink struct {
	tl.Link
	path     *path
	recovery *recovery
	placing  bool // a sequenced frame is part of the way through Place
}

func (l *resumableLink) Start(tl.Receiver) { l.Link.Start((*resumableReceiver)(l)) }

func (l *resumableLink) Send(h tl.Header, body []byte) bool {
	sess, stream := l.path.session, &l.recovery.stream
	switch kind := wire.KindOf(h); {
	case kind == wire.Heartbeat || kind == wire.Abort:
		return l.Link.Send(h, body)
	case sess.resuming() || !sess.gotCredit && kind != wire.Credit: // see Session.HadCredit
		return false
	case !kind.Sequenced():
		sess.watchPaths()
		return l.Link.Send(h, body)
	case !stream.HasRoom(len(body)) || !l.Link.Send(h, body): // the Ack that makes room has the session processed
		return false
	}
	stream.Sent(h, body)
	sess.watchPaths()
	return true
}

// A resumableReceiver is a resumableLink as a [tl.Receiver].
type resumableReceiver resumableLink

func (l *resumableReceiver) Deliver(h tl.Header, body []byte) bool {
	switch kind := wire.KindOf(h); {
	case kind == wire.Ack || kind == wire.Resume:
		return l.deliverCount(h, body)
	case kind == wire.Heartbeat || kind == wire.Abort:
	case !l.recovery.stream.Receiving():
		l.path.session.protocolError(h, errors.New("it comes before both sides have resumed"))
		return false
	case kind.Sequenced():
		l.count(len(body))
	}
	return l.path.Deliver(h, body)
}

func (l *resumableReceiver) deliverCount(h tl.Header, body []byte) bool {
	sess, rc := l.path.session, l.recovery
	var err error
	switch {
	case len(body) > 0 || wire.Transfer(h) != 0:
		err = errors.New("it has a body, or names a transfer")
	case wire.KindOf(h) == wire.Resume:
		err = rc.stream.OnResume(h.W1)
		rc.firstFreshKey = h.W2
	default:
		err = rc.stream.OnAck(h.W1)
		l.path.gotHeartbeat = true // like a heartbeat, an Ack does not count as traffic
		if h.W2 != 0 {
			sess.noteTraffic()
		}
	}
	if err != nil {
		sess.protocolError(h, err)
	}
	sess.work, sess.blocked = true, false
	return sess.fatal == nil
}

func (l *resumableReceiver) count(n int) {
	if l.recovery.stream.Received(n) {
		l.path.session.work, l.path.session.blocked = true, false
	}
	l.recovery.traffic = true // the path's Poll has the session watched
}

func (l *resumableReceiver) Place(h tl.Header, n int) []byte {
	if !l.recovery.stream.Receiving() {
		return nil
	}
	room := l.path.Place(h, n)
	if wire.KindOf(h).Sequenced() {
		if room == nil && l.placing { // the link drops the rest, and so will not call Placed
			l.count(n)
		}
		l.placing = room != nil
	}
	return room
}

func (l *resumableReceiver) Placed(h tl.Header, n int) {
	if wire.KindOf(h).Sequenced() {
		l.placing = false
		l.count(n)
	}
	l.path.Placed(h, n)
}

func (l *resumableReceiver) Wake() { l.path.Wake() }

// A noLink is the primary link of a session that has lost its own. It is always full, and silent.
type noLink struct{}

var errNoLink = errors.New("the connection was lost")

func (noLink) Start(tl.Receiver)           {}
func (noLink) Send(tl.Header, []byte) bool { return false }
func (noLink) Poll() (bool, error)         { return false, nil }
func (noLink) Arm() bool                   { return true }
func (noLink) Close() error                { return nil }

// These make it a [tl.RemoteMemory], because an operation may still ask to stop a transfer of the old link.

func (noLink) Expose(key []byte, _ mem.Buffer, _ tl.Access) ([]byte, bool) { return key, false }
func (noLink) Revoke([]byte) func() error                                  { return nil }
func (noLink) MaxTransferLen() int                                         { return tl.MaxCopy }
func (noLink) StartTransfer(tl.Transfer, tl.Completion) (bool, error)      { return false, errNoLink }
func (noLink) StopTransfer(tl.Completion)                                  {}
