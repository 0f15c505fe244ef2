package quic

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/tagwire/tagwire/internal/sys/race"
)

// exitGrace is how long a read waits for packets that a dead peer left in the socket.
const exitGrace = 100 * time.Millisecond

var errGivenUp = fmt.Errorf("the peer dropped the connection: %w", io.ErrUnexpectedEOF)

// A pipe is one stream of a conn, as a net.Conn. Closing it closes the conn.
type pipe struct {
	conn   *conn
	stream *quic.Stream

	// A stream takes one reader and one writer at a time, and finish is both.
	reading, writing sync.Mutex

	lastPacket atomic.Uint64   // where, in the conn's counter, the stream's last packet starts
	grown      <-chan struct{} // signalled when the counter grows
}

func (p *pipe) Read(b []byte) (int, error) {
	p.reading.Lock()
	defer p.reading.Unlock()
	if p.conn.closed.Load() {
		return 0, net.ErrClosed
	}
	if p.conn.peerExited.Load() {
		p.limitRead()
	}
	n, err := p.stream.Read(b)
	race.Sync() // quic-go reads its socket in a way that the race detector does not see
	if errors.Is(err, os.ErrDeadlineExceeded) && p.conn.peerExited.Load() {
		return n, io.EOF
	}
	return n, p.explain(err, io.EOF)
}

func (p *pipe) limitRead() { _ = p.SetReadDeadline(time.Now().Add(exitGrace)) }

// Write returns once the socket has taken all of b.
func (p *pipe) Write(b []byte) (int, error) {
	p.writing.Lock()
	defer p.writing.Unlock()
	if p.conn.closed.Load() {
		return 0, net.ErrClosed
	}
	race.Sync()
	// With a limiter, the stream keeps no tail of b back for a later packet.
	n, err := p.stream.WriteWithLimit(b, p.notePacket)
	if err == nil {
		err = p.awaitSent()
	}
	return n, p.explain(err, io.ErrClosedPipe)
}

// explain turns an error of quic-go into the one that a socket would give. It returns done for
// an orderly end.
func (p *pipe) explain(err, done error) error {
	if err == nil {
		return nil
	}
	closure, ok := errors.AsType[*quic.ApplicationError](err)
	switch {
	case p.conn.closed.Load():
		return net.ErrClosed
	case isRefusal(err):
		return errRefused
	case !ok:
		return err
	case closure.ErrorCode == codeDone:
		return done
	}
	return errGivenUp
}

func (p *pipe) Close() error {
	p.conn.close()
	return nil
}

// ConnectionState lets the handshake tie its proofs to the TLS session.
func (p *pipe) ConnectionState() tls.ConnectionState { return p.conn.quic.ConnectionState().TLS }

func (p *pipe) LocalAddr() net.Addr  { return p.conn.quic.LocalAddr() }
func (p *pipe) RemoteAddr() net.Addr { return p.conn.quic.RemoteAddr() }

func (p *pipe) SetDeadline(t time.Time) error      { return p.set(p.stream.SetDeadline, t) }
func (p *pipe) SetReadDeadline(t time.Time) error  { return p.set(p.stream.SetReadDeadline, t) }
func (p *pipe) SetWriteDeadline(t time.Time) error { return p.set(p.stream.SetWriteDeadline, t) }

// set leaves the deadlines of a closed conn alone: they are what interrupts its I/O.
func (p *pipe) set(deadline func(time.Time) error, t time.Time) error {
	p.conn.deadlines.Lock()
	defer p.conn.deadlines.Unlock()
	if p.conn.closed.Load() {
		return net.ErrClosed
	}
	return deadline(t)
}
