package stream

import (
	"net"

	"github.com/tagwire/tagwire/tl"
)

// A Link is a [tl.Link] and a [tl.Flusher] that carries bodies of up to
// [tl.MaxBody] bytes over a [Conn].
type Link struct {
	conn   Conn
	closed bool
	in     inbound
	out    outbound
}

// NewLink returns a link that takes conn over and borrows buffers from pool.
func NewLink(conn Conn, pool *Pool) *Link {
	l := &Link{conn: conn}
	l.in.init(pool)
	l.out.init(pool)
	return l
}

// Start implements [tl.Link].
func (l *Link) Start(r tl.Receiver) {
	l.in.receiver = r
	l.conn.Start(r.Wake)
}

// Arm implements [tl.Link]. It also gives back the buffers that are empty.
func (l *Link) Arm() bool {
	// Only a read that found nothing proves that a signal will follow. A short
	// one does not: the end of the stream may have come with the last bytes, and
	// shared their signal.
	if !l.in.drained || !l.conn.Arm() {
		return false
	}
	// Room is looked for after arming, so that it cannot appear unseen between.
	if l.out.wantsRoom() && l.conn.Writable() {
		l.out.refused = false // the worker may have given that frame up
		return false
	}
	if l.in.len() == 0 {
		l.in.release()
		l.in.wide = false
	}
	if l.out.len() == 0 {
		l.out.release()
	}
	return true
}

// Relayed implements [tl.Relayed].
func (l *Link) Relayed() bool {
	_, relayed := l.conn.(*relay)
	return relayed
}

// Close implements [tl.Link]. Frames that have not been flushed may be lost.
func (l *Link) Close() error {
	if l.closed {
		return nil
	}
	// A socket would have taken a last short frame, such as an abort, at once.
	if p, ok := l.conn.(*relay); ok && p.awaitShortWrite() && l.out.len() > 0 {
		l.writeHeld()
		p.awaitShortWrite()
	}
	l.closed = true
	l.in.err, l.in.drained = net.ErrClosed, false
	l.in.release()
	l.out.fail()
	return l.conn.Close()
}
