package stream

import "github.com/tagwire/tagwire/tl"

const (
	// maxGatheredBody is the longest body that is cheaper to copy than to write
	// by itself.
	maxGatheredBody = 8 << 10
	// gatherSize is how much may gather before it goes out without a Flush.
	gatherSize = 64 << 10
	// longBurst is so many frames that the first is unlikely to be awaited by itself.
	longBurst = 16
)

// outbound is the sending half of a link.
type outbound struct {
	burst     int  // frames sent since the last Poll
	streaming bool // the burst before was a long one
	unflushed bool // Flush has work to do, or a failure to report
	blocked   bool // frames are refused until Flush reports true
	refused   bool // the last frame was refused, and Arm has not yet seen room
	broken    bool // nothing can be written any more
	buffer         // accepted, and not yet taken by the stream
}

func (o *outbound) wantsRoom() bool {
	return !o.broken && (o.refused || o.blocked || o.len() > 0)
}

func (o *outbound) fail() {
	o.broken, o.blocked, o.unflushed = true, true, true
	o.release()
}

// Send implements [tl.Link]. The first frame since the last Poll goes out at
// once, since a reply may depend on it; the small ones that follow are gathered.
// After a long burst another is likely, and then the first is gathered too.
func (l *Link) Send(h tl.Header, body []byte) bool {
	switch {
	case l.out.blocked:
		return l.out.note(false)
	case len(body) <= maxGatheredBody:
		return l.out.note(l.sendSmall(h, body))
	}
	return l.out.note(l.sendLarge(h, body))
}

// note records whether a frame was accepted, and returns that.
func (o *outbound) note(accepted bool) bool {
	o.refused = !accepted
	if accepted {
		o.burst, o.unflushed = o.burst+1, true
	}
	return accepted
}

func (l *Link) sendSmall(h tl.Header, body []byte) bool {
	out := &l.out
	frame := out.space(prefixSize + len(body))
	putPrefix(frame, h, len(body))
	copy(frame[prefixSize:], body)
	out.commit(len(frame))
	if out.burst == 0 && !out.streaming || out.len() >= gatherSize {
		out.blocked = !l.writeHeld()
	}
	return !out.broken
}

// sendLarge writes what has gathered and the frame together, and copies only
// what is left of a frame that the stream has begun to take.
func (l *Link) sendLarge(h tl.Header, body []byte) bool {
	out := &l.out
	gathered := out.len()
	putPrefix(out.space(prefixSize), h, len(body))
	out.commit(prefixSize)

	n, err := l.conn.Write(out.bytes(), body)
	if err != nil {
		out.fail()
		return false
	}
	if n <= gathered {
		out.truncate(gathered)
		out.consume(n)
		return false
	}
	ofBody := max(n-out.len(), 0)
	out.consume(n - ofBody)
	out.write(body[ofBody:])
	out.blocked = out.len() > 0
	return true
}

// Flush implements [tl.Flusher].
func (l *Link) Flush() bool {
	out := &l.out
	if !out.unflushed {
		return true
	}
	done := !out.broken && (out.len() == 0 || l.writeHeld()) && l.conn.Flushed()
	out.unflushed, out.blocked = !done, !done
	return done
}

// writeHeld reports whether the stream took all that the link holds.
func (l *Link) writeHeld() bool {
	n, err := l.conn.Write(l.out.bytes(), nil)
	if err != nil {
		l.out.fail()
		return false
	}
	l.out.consume(n)
	return l.out.len() == 0
}
