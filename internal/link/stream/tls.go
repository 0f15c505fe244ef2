package stream

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tagwire/tagwire/internal/net/secure"
)

// encryptSize is how much is encrypted before it is offered to the socket. The peer
// decrypts one such batch while this side encrypts the next.
const encryptSize = 128 << 10

// errNoRecord tells crypto/tls that nothing has arrived. A session survives a
// time-out in a read, even in the middle of a record.
var errNoRecord = os.ErrDeadlineExceeded

var errBacklog = errors.New("the peer asks for TLS key updates and does not read them")

// A tlsConn is a Conn whose bytes pass through a TLS session, on the caller's goroutine.
type tlsConn struct {
	session *secure.Stream
	records records
	starved bool  // the session holds neither plaintext nor a whole record
	readErr error // reported once the plaintext before it has been read
}

// records is what the session reads and writes. It never waits.
type records struct {
	socket Conn

	in       []byte // read from the socket and not yet by the session; it lies in first
	first    [smallSize]byte
	readErr  error
	emptied  bool // the last read of the socket came up short
	optional bool // the caller has some plaintext, so an emptied socket is not read again

	out      buffer // encrypted, and not yet taken by the socket
	writeErr error
}

// WithTLS returns a Conn that carries an established session over socket, and takes
// both over.
func WithTLS(session *secure.Stream, socket Conn, pool *Pool) Conn {
	c := &tlsConn{session: session}
	c.records.socket = socket
	c.records.out.init(pool)
	session.Redirect(&c.records)
	return c
}

func (c *tlsConn) Start(wake func()) { c.records.socket.Start(wake) }

func (c *tlsConn) Read(a, b []byte) (int, error) {
	if c.readErr != nil {
		return 0, c.readErr
	}
	r := &c.records
	r.optional = false
	// Asking the session costs an allocation, so an idle poll asks only the socket.
	if c.starved && r.readErr == nil {
		r.in = r.first[:r.readSocket(r.first[:])]
		if len(r.in) == 0 && r.readErr == nil {
			return 0, nil
		}
	}
	n, err := c.decrypt(a)
	if err == nil {
		var more int
		more, err = c.decrypt(b)
		n += more
	}
	c.starved = errors.Is(err, errNoRecord)
	if err != nil && !c.starved {
		c.readErr = r.explain(err)
	}
	if n > 0 {
		return n, nil
	}
	return 0, c.readErr
}

// decrypt fills b, or says why it could not.
func (c *tlsConn) decrypt(b []byte) (n int, err error) {
	for n < len(b) && err == nil {
		var more int
		more, err = c.session.Read(b[n:])
		n += more
		c.records.optional = true
	}
	return n, err
}

// Write takes more only while the socket has taken all that was encrypted before.
func (c *tlsConn) Write(a, b []byte) (int, error) {
	r, n := &c.records, 0
	for c.Flushed() && len(a)+len(b) > 0 {
		ofA := min(len(a), encryptSize)
		ofB := min(len(b), encryptSize)
		if ofA < len(a) {
			ofB = 0
		}
		_, r.writeErr = c.session.Write(a[:ofA])
		if r.writeErr == nil && ofB > 0 {
			_, r.writeErr = c.session.Write(b[:ofB])
		}
		a, b, n = a[ofA:], b[ofB:], n+ofA+ofB
	}
	return n, r.writeErr
}

func (c *tlsConn) Flushed() bool {
	r := &c.records
	if r.out.len() > 0 && r.writeErr == nil {
		var n int
		n, r.writeErr = r.socket.Write(r.out.bytes(), nil)
		r.out.consume(n)
	}
	return r.out.len() == 0 && r.writeErr == nil && r.socket.Flushed()
}

func (c *tlsConn) Writable() bool { return c.records.socket.Writable() }

func (c *tlsConn) Arm() bool {
	if c.records.out.len() == 0 {
		c.records.out.release()
	}
	return c.records.socket.Arm()
}

func (c *tlsConn) Close() error {
	c.records.out.release()
	return c.records.socket.Close()
}

func (r *records) Read(b []byte) (int, error) {
	n := copy(b, r.in)
	r.in = r.in[n:]
	if n == 0 && r.readErr == nil && (!r.emptied || !r.optional) {
		n = r.readSocket(b)
	}
	switch {
	case n > 0:
		return n, nil
	case r.readErr != nil:
		return 0, r.readErr
	}
	return 0, errNoRecord
}

func (r *records) readSocket(b []byte) (n int) {
	n, r.readErr = r.socket.Read(b, nil)
	r.emptied = n < len(b)
	return n
}

// explain converts an error of the session's Read to the one that a link reports.
func (r *records) explain(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errCutShort
	case errors.Is(err, io.EOF), errors.Is(err, r.readErr):
		return err
	}
	return fmt.Errorf("the encrypted traffic was altered on its way: %w", err)
}

// Write takes every record whole, since a session cannot resume a write.
func (r *records) Write(b []byte) (int, error) {
	if r.out.len()+len(b) > blockSize {
		return 0, errBacklog
	}
	r.out.write(b)
	return len(b), nil
}
