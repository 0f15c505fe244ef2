package stream

import (
	"errors"
	"fmt"
	"io"

	"github.com/tagwire/tagwire/tl"
)

const (
	// minPlacedBody is the shortest body that is worth a read of its own.
	minPlacedBody = 16 << 10
	// lookahead is how far a read goes past the end of a large body: far enough
	// to learn where the next one belongs, without taking much of it.
	lookahead = 128
	// wideRead is how much is read at once from a stream of small frames.
	wideRead = 64 << 10
)

var errCutShort = fmt.Errorf("the connection ended in the middle of a frame: %w", io.ErrUnexpectedEOF)

// inbound is the receiving half of a link.
type inbound struct {
	receiver tl.Receiver
	err      error // what ended the link
	drained  bool  // the last Poll ended with a read that found nothing
	wide     bool  // reads have been filling the buffer, so they take more
	declined bool  // Place returned nil for the frame at the front of the buffer

	// A frame that is begun through Place bypasses the buffer, which is empty
	// for as long as part of the body is missing.
	placed struct {
		header  tl.Header
		size    int
		missing int
	}
	unwanted int // bytes still to come of a body whose place was withdrawn

	buffer // read, and not yet delivered
}

// Poll implements [tl.Link]. It reads at most once, and not at all if a whole
// frame is waiting from before.
func (l *Link) Poll() (progressed bool, err error) {
	in := &l.in
	if out := &l.out; out.burst > 0 {
		out.burst, out.streaming = 0, out.burst >= longBurst
	}
	in.drained = false
	if in.err == nil {
		progressed, in.err = l.receive()
	}
	return progressed, in.err
}

func (l *Link) receive() (progressed bool, err error) {
	in := &l.in
	if in.placed.missing > 0 {
		return l.resumePlaced()
	}
	if in.len() < prefixSize {
		return l.readBuffered(in.window(prefixSize))
	}
	claimed := parseLength(in.bytes())
	if claimed > tl.MaxBody {
		return false, fmt.Errorf("%w: the peer sent a frame with a body of %d bytes, past the limit of %d", tl.ErrProtocol, claimed, tl.MaxBody)
	}
	size := int(claimed)
	switch {
	case in.len() >= prefixSize+size:
		in.deliver()
		return true, nil
	case size < minPlacedBody:
		return l.readBuffered(in.window(prefixSize + size))
	case !in.declined:
		h := parseHeader(in.bytes())
		if dst := in.receiver.Place(h, size); dst != nil {
			return l.beginPlaced(h, dst)
		}
		in.declined = true
	}
	return l.readBuffered(prefixSize + size + lookahead)
}

// window returns how far to fill the buffer when it needs at least need bytes.
// Reads start narrow, and narrow again after each placed frame, so that they
// neither borrow a block for a quiet link nor swallow a large body.
func (in *inbound) window(need int) int {
	if in.wide {
		return wideRead
	}
	return max(need, smallSize)
}

// readBuffered fills the buffer up to limit bytes and delivers what it can.
func (l *Link) readBuffered(limit int) (progressed bool, err error) {
	in := &l.in
	if in.head > 0 {
		in.makeRoom(0) // keep to the part of the block that is in the cache
	}
	space := in.space(limit - in.len())
	n, err := l.read(space, nil)
	if n == 0 {
		return false, err
	}
	in.commit(n)
	in.wide = in.wide || n == len(space)

	dropped := min(in.unwanted, in.len())
	in.consume(dropped)
	in.unwanted -= dropped
	in.deliver()
	return true, nil
}

// deliver hands over the whole frames at the front of the buffer.
func (in *inbound) deliver() {
	for more := true; more && in.len() >= prefixSize; {
		b := in.bytes()
		claimed := parseLength(b)
		if claimed > tl.MaxBody || len(b) < prefixSize+int(claimed) {
			return
		}
		end := prefixSize + int(claimed)
		more = in.receiver.Deliver(parseHeader(b), b[prefixSize:end:end])
		in.consume(end)
		in.declined = false
	}
}

// beginPlaced moves the frame at the front of the buffer, which is not whole,
// to dst.
func (l *Link) beginPlaced(h tl.Header, dst []byte) (progressed bool, err error) {
	in := &l.in
	have := copy(dst, in.bytes()[prefixSize:])
	in.consume(in.len())
	in.placed.header, in.placed.size, in.placed.missing = h, len(dst), len(dst)-have
	return l.readPlaced(dst)
}

func (l *Link) resumePlaced() (progressed bool, err error) {
	in := &l.in
	if dst := in.receiver.Place(in.placed.header, in.placed.size); dst != nil {
		return l.readPlaced(dst)
	}
	in.unwanted, in.placed.missing = in.placed.missing, 0
	return true, nil
}

func (l *Link) readPlaced(dst []byte) (progressed bool, err error) {
	in, p := &l.in, &l.in.placed
	n, err := l.read(dst[p.size-p.missing:], in.space(lookahead))
	if n == 0 {
		return false, err
	}
	ofBody := min(n, p.missing)
	in.commit(n - ofBody)
	p.missing -= ofBody
	if p.missing == 0 {
		in.wide = false
		in.receiver.Placed(p.header, p.size)
	}
	return true, nil
}

// read is called only when no whole frame is waiting, so the errors that it
// returns come after every delivery.
func (l *Link) read(a, b []byte) (int, error) {
	in := &l.in
	n, err := l.conn.Read(a, b)
	switch {
	case err == nil:
		in.drained = n == 0
	case errors.Is(err, io.EOF) && (in.len() > 0 || in.placed.missing > 0 || in.unwanted > 0):
		err = errCutShort
	}
	return n, err
}
