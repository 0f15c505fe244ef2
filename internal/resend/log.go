package resend

import (
	"encoding/binary"

	"github.com/tagwire/tagwire/tl"
)

// Overhead is what a kept frame takes besides its body: the header, and the body's length.
const Overhead = 3*8 + 4

// minLog is the length of the smallest buffer.
const minLog = 4 << 10

var le = binary.LittleEndian

// A log is a queue of frames in a circular buffer. No frame crosses the buffer's end: those that
// would begin again at its start.
type log struct {
	buf        []byte
	head, tail int // where the oldest frame starts, and the newest ends
	wrap       int // where the frames before the buffer's end stop, or 0 if none lies after them
	used       int
	cursor     int // the start of the next frame to send again
}

func (l *log) append(h tl.Header, body []byte) {
	n := Overhead + len(body)
	switch {
	case l.wrap == 0 && n <= len(l.buf)-l.tail, l.wrap > 0 && n <= l.head-l.tail:
	case l.wrap == 0 && n <= l.head:
		l.wrap, l.tail = l.tail, 0
	default:
		l.grow(n)
	}
	frame := l.buf[l.tail:][:n]
	l.tail += n
	l.used += n
	prefix := (*[Overhead]byte)(frame)
	le.PutUint64(prefix[0:], h.W0)
	le.PutUint64(prefix[8:], h.W1)
	le.PutUint64(prefix[16:], h.W2)
	le.PutUint32(prefix[24:], uint32(len(body)))
	copy(frame[Overhead:], body)
}

// grow moves the frames to the start of a buffer that has room for n bytes after them.
func (l *log) grow(n int) {
	buf := make([]byte, max(2*(l.used+n), minLog))
	if l.wrap == 0 {
		copy(buf, l.buf[l.head:l.tail])
	} else {
		copy(buf[copy(buf, l.buf[l.head:l.wrap]):], l.buf[:l.tail])
	}
	*l = log{buf: buf, tail: l.used, used: l.used}
}

func (l *log) frameLen(at int) int { return Overhead + int(le.Uint32(l.buf[at+24:])) }

// dropOldest is for a log that has more than one frame.
func (l *log) dropOldest() {
	n := l.frameLen(l.head)
	l.head += n
	l.used -= n
	if l.head == l.wrap {
		l.head, l.wrap = 0, 0
	}
}

// rewind puts the cursor on the oldest frame. It stays valid until the next append.
func (l *log) rewind() { l.cursor = l.head }

func (l *log) atCursor() (tl.Header, []byte) {
	frame := l.buf[l.cursor:][:l.frameLen(l.cursor)]
	return tl.Header{W0: le.Uint64(frame), W1: le.Uint64(frame[8:]), W2: le.Uint64(frame[16:])}, frame[Overhead:]
}

func (l *log) advanceCursor() {
	l.cursor += l.frameLen(l.cursor)
	if l.cursor == l.wrap {
		l.cursor = 0
	}
}
