package launch

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// holdTime is how long an unfinished line keeps other streams waiting. It must
// be finite: the rank that would finish the line may be waiting for one whose
// output is stuck behind it.
const holdTime = 2 * time.Second

// A sink is a writer that many streams share without mixing their lines.
//
// A stream that writes part of a line, because it is a prompt or too long to
// hold back, owns the sink until it finishes the line. If it stalls, the next
// stream to write ends the line for it, and the rest becomes a line of its own.
type sink struct {
	broken chan<- error // gets w's first error; has room for it

	mu       sync.Mutex // held while writing
	w        io.Writer
	buf      []byte
	owner    *stream       // of the unfinished line, or nil
	until    time.Time     // when the owner's hold runs out
	grown    int           // bytes added to the line since the hold was renewed
	released chan struct{} // closed when the hold ends; nil without an owner
}

func newSink(w io.Writer, broken chan<- error) *sink {
	if w == nil {
		w = io.Discard
	}
	return &sink{w: w, broken: broken}
}

// write writes text, which is not empty, once it is the turn of s.
func (k *sink) write(s *stream, text []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for k.heldAgainst(s) {
		released, expired := k.released, time.After(time.Until(k.until))
		k.mu.Unlock()
		select {
		case <-released:
		case <-expired:
		}
		k.mu.Lock()
	}
	k.emit(s, text)
}

// tryWrite is write, but gives up if another stream holds the sink.
func (k *sink) tryWrite(s *stream, text []byte) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.heldAgainst(s) {
		return false
	}
	k.emit(s, text)
	return true
}

// leave records that s will write no more. Its unfinished line gets a newline only if another
// line follows, so the output of a single rank is unchanged.
func (k *sink) leave(s *stream) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.owner == s {
		k.setOwner(s, 0)
	}
}

func (k *sink) heldAgainst(s *stream) bool {
	return k.owner != nil && k.owner != s && time.Now().Before(k.until)
}

func (k *sink) emit(s *stream, text []byte) {
	continues := k.owner == s
	k.buf = k.buf[:0]
	if k.owner != nil && !continues {
		k.buf = append(k.buf, '\n')
	}
	if s.midLine && !continues {
		// Another stream has already ended this line, so the newline would add an empty one.
		text = bytes.TrimPrefix(text, []byte("\n"))
	}
	needsLabel := !continues
	for line := range bytes.Lines(text) {
		if needsLabel {
			k.buf = append(k.buf, s.label...)
		}
		k.buf, needsLabel = append(k.buf, line...), true
	}
	if _, err := k.w.Write(k.buf); err != nil {
		k.w = io.Discard // ranks must not block while they are being ended
		k.broken <- err
	}

	switch {
	case len(text) == 0 || text[len(text)-1] == '\n':
		k.setOwner(nil, 0)
	case !continues && s.midLine:
		k.setOwner(s, 0) // a line that is broken already is not worth waiting for
	case !continues:
		k.setOwner(s, holdTime)
	case bytes.IndexByte(text, '\r') < 0:
		// A long line keeps its hold while it flows; a progress bar does not.
		k.grown += len(text)
		if k.grown >= blockSize {
			k.until, k.grown = time.Now().Add(holdTime), 0
		}
	}
}

// setOwner wakes the streams that wait for the present hold.
func (k *sink) setOwner(s *stream, hold time.Duration) {
	if k.released != nil {
		close(k.released)
	}
	k.owner, k.grown, k.released = s, 0, nil
	if s != nil {
		k.until, k.released = time.Now().Add(hold), make(chan struct{})
	}
}
