package stream

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

// lastReadLimit is how long a read may wait once a write has failed. What the
// peer sent before the failure has arrived by then.
const lastReadLimit = time.Second

// shortWriteLimit is how long a closing link waits for a short write. Such a write waits
// for the peer only if the connection is quite full.
const shortWriteLimit = 250 * time.Millisecond

// readAhead is how much a relay may hold before it stops reading.
const readAhead = 256 << 10

// A relay is a Conn made of a net.Conn and a goroutine for each direction.
//
// The reader adds to in under mu, and runs ahead of Read because TLS gives it only
// one short record at a time. The writer owns out while writing is set.
type relay struct {
	conn    net.Conn
	wake    func()
	running sync.WaitGroup
	in, out buffer

	mu       sync.Mutex
	emptied  sync.Cond // the reader waits here
	queued   sync.Cond // the writer waits here
	written  sync.Cond // awaitShortWrite waits here
	short    bool      // the last write had at most gatherSize bytes
	writing  bool      // stays set after a failed write
	readErr  error
	writeErr error
	armed    bool
	closed   bool
}

// Relay makes a Conn of any net.Conn, and takes it over. It costs a copy and a
// goroutine switch each way, and signals by its wake function.
func Relay(conn net.Conn, pool *Pool) Conn {
	p := &relay{conn: conn}
	p.emptied.L, p.queued.L, p.written.L = &p.mu, &p.mu, &p.mu
	p.in.init(pool)
	p.out.init(pool)
	return p
}

func (p *relay) Start(wake func()) {
	p.wake = wake
	p.running.Go(p.readLoop)
	p.running.Go(p.writeLoop)
}

func (p *relay) Read(a, b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed = false
	if p.in.len() == 0 {
		return 0, p.readErr
	}
	n := copy(a, p.in.bytes())
	n += copy(b, p.in.bytes()[n:])
	if p.in.consume(n); p.in.len() == 0 {
		p.in.release()
		p.emptied.Signal()
	}
	return n, nil
}

func (p *relay) Write(a, b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writing {
		return 0, p.writeErr
	}
	space := p.out.space(min(len(a)+len(b), blockSize))
	n := copy(space, a)
	n += copy(space[n:], b)
	p.out.commit(n)
	p.writing, p.short = true, n <= gatherSize
	p.queued.Signal()
	return n, nil
}

func (p *relay) Flushed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.writing
}

func (p *relay) Writable() bool { return p.Flushed() }

func (p *relay) Arm() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.armed = p.in.len() == 0 && p.readErr == nil
	return p.armed
}

// awaitShortWrite gives a short write time to finish, and reports whether none is left.
func (p *relay) awaitShortWrite() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	late := false
	defer time.AfterFunc(shortWriteLimit, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		late = true
		p.written.Signal()
	}).Stop()
	for p.writing && p.short && p.writeErr == nil && !late {
		p.written.Wait()
	}
	return !p.writing
}

func (p *relay) Close() error {
	p.mu.Lock()
	p.closed, p.armed = true, false
	p.emptied.Signal()
	p.queued.Signal()
	p.mu.Unlock()

	err := p.conn.Close()
	p.running.Wait()
	p.in.release()
	p.out.release()
	return err
}

// signal is called with mu held, which is safe because wake never blocks.
func (p *relay) signal() {
	if p.armed {
		p.armed = false
		p.wake()
	}
}

func (p *relay) readLoop() {
	var readBuf buffer
	readBuf.init(p.in.pool)
	defer readBuf.release()
	p.mu.Lock()
	defer p.mu.Unlock()
	for size := smallSize; !p.closed && p.readErr == nil; {
		if p.writeErr != nil {
			p.limitRead()
		}
		p.mu.Unlock()
		if size == smallSize {
			readBuf.release()
		}
		space := readBuf.space(size)
		n, err := p.conn.Read(space)
		// A read that came up short is likely to be followed by one that waits,
		// and that one should not hold a block.
		if n == size {
			size = wideRead
		} else {
			size = smallSize
		}
		p.mu.Lock()

		p.in.write(space[:n])
		if err != nil {
			p.readErr = p.explain(err)
		}
		p.signal()
		for p.in.len() >= readAhead && !p.closed {
			p.emptied.Wait()
		}
	}
}

func (p *relay) writeLoop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		for !p.writing && !p.closed {
			p.queued.Wait()
		}
		if p.closed {
			return
		}
		p.mu.Unlock()
		_, err := p.conn.Write(p.out.bytes())
		p.out.release()
		p.mu.Lock()

		p.written.Signal()
		if err != nil {
			p.writeErr = err
			p.limitRead() // the reader reports the failure
			return
		}
		p.writing = false
		p.signal()
	}
}

func (p *relay) limitRead() {
	// This fails only if the connection is closed, and then so does the read.
	_ = p.conn.SetReadDeadline(time.Now().Add(lastReadLimit))
}

// explain chooses between the error of the last read and that of a write, which
// is the cause unless it says no more than that the peer had closed.
func (p *relay) explain(readErr error) error {
	peerClosed := errors.Is(p.writeErr, syscall.EPIPE) || errors.Is(p.writeErr, io.ErrClosedPipe)
	if p.writeErr == nil || peerClosed && errors.Is(readErr, io.EOF) {
		return readErr
	}
	return p.writeErr
}
