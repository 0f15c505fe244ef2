package customlane

import (
	"bufio"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tagwire/tagwire/tl"
)

const (
	depth  = 16                     // frames that may wait in each direction
	linger = 100 * time.Millisecond // for which Close waits for the writer
)

// A link keeps the connection's blocking calls away from the worker, which must never
// wait for a peer: two goroutines, a reader and a writer, make them and then wake the worker.
type link struct {
	conn           net.Conn
	reader, writer sync.WaitGroup

	in      chan frame // the reader closes it, after setting readErr
	readErr error
	out     chan []byte
	unsent  atomic.Int32 // frames accepted and not yet written
	news    atomic.Bool  // a goroutine has done something since the last Poll

	// Only the worker's calls use these, and they come one at a time.
	receiver tl.Receiver
	refused  bool // the last Send was, and the worker has not been told of room since
	flushing bool // the last Flush was unfinished
	err      error
}

var (
	_ tl.Flusher = (*link)(nil)
	_ tl.Relayed = (*link)(nil)
)

func newLink(conn net.Conn) *link {
	return &link{conn: conn, in: make(chan frame, depth), out: make(chan []byte, depth)}
}

func (l *link) Start(r tl.Receiver) {
	l.receiver = r
	l.reader.Go(l.read)
	l.writer.Go(l.write)
}

func (l *link) read() {
	defer l.wake()
	defer close(l.in)
	for r := bufio.NewReader(l.conn); ; l.wake() {
		var f frame
		f, l.readErr = decode(r)
		if l.readErr != nil {
			return
		}
		l.in <- f
	}
}

// write stops at its first error, and leaves the reader to report the end. The link
// then never flushes, so no send that was lost counts as done.
func (l *link) write() {
	for b := range l.out {
		if _, err := l.conn.Write(b); err != nil {
			return
		}
		l.unsent.Add(-1)
		l.wake()
	}
}

// wake signals whether or not the link is armed, since needless signals do no harm.
func (l *link) wake() {
	l.news.Store(true)
	l.receiver.Wake()
}

func (l *link) Send(h tl.Header, body []byte) bool {
	l.refused = !l.hasRoom()
	if l.refused {
		return false
	}
	l.unsent.Add(1)
	l.out <- encode(h, body)
	return true
}

func (l *link) hasRoom() bool { return !l.flushing && l.err == nil && len(l.out) < depth }

// Flush lets the worker hold a send open until its frames have left the process.
func (l *link) Flush() bool {
	l.flushing = l.unsent.Load() > 0
	return !l.flushing
}

func (l *link) Poll() (progressed bool, err error) {
	progressed = l.news.Swap(false)
	for range depth {
		select {
		case f, open := <-l.in:
			if !open {
				l.err = l.readErr
				return progressed, l.err
			}
			progressed = true
			if !l.receiver.Deliver(f.header, f.body) {
				l.news.Store(true) // more frames, or the end, may lie behind this one
				return true, nil
			}
		default:
			return progressed, nil
		}
	}
	l.news.Store(true) // likewise
	return true, nil
}

// Arm looks for what has happened already. The goroutines signal whatever happens next.
func (l *link) Arm() bool {
	if l.refused && l.hasRoom() {
		l.refused = false
		return false
	}
	flushed := l.flushing && l.unsent.Load() == 0
	return !flushed && !l.news.Load() && l.err == nil
}

// Relayed has the worker sleep while it waits, which leaves its thread to the goroutines.
func (l *link) Relayed() bool { return true }

// Close gives the writer a moment, since the last frame may say why the link ends.
func (l *link) Close() error {
	close(l.out)
	_ = l.conn.SetWriteDeadline(time.Now().Add(linger)) // it fails only if writes do too
	l.writer.Wait()
	err := l.conn.Close()
	if l.receiver != nil {
		for range l.in {
			continue // frees a reader that is waiting for room
		}
	}
	l.reader.Wait()
	return err
}
