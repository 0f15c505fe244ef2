package script

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// Patience is how long a script waits for the worker.
	Patience = time.Minute
	// hangUpLimit is shorter than the worker's limit for a handshake, so that a connection
	// that timed out is not mistaken for one that was refused.
	hangUpLimit = 9 * time.Second
)

// A reader takes fields from a stream, and never reads ahead.
type reader struct {
	tb testing.TB
	r  io.Reader
}

// Read returns the next n bytes, which must come.
func (r reader) Read(n int) []byte {
	r.tb.Helper()
	b := make([]byte, n)
	_, err := io.ReadFull(r.r, b)
	require.NoError(r.tb, err, "reading %d bytes", n)
	return b
}

func (r reader) u8() byte      { return r.Read(1)[0] }
func (r reader) u64() uint64   { return le.Uint64(r.Read(8)) }
func (r reader) short() string { return string(r.Read(int(r.u8()))) }

func appendShort(b []byte, text string) []byte { return append(append(b, byte(len(text))), text...) }

// A Conn is a connection to a worker that has not yet become a link.
type Conn struct {
	reader
	peer   *Peer
	conn   net.Conn
	dialed bool
	// resuming is set if the connection is for a session that has had a link.
	resuming bool
}

func (p *Peer) newConn(conn net.Conn, dialed bool) *Conn {
	p.tb.Cleanup(func() { conn.Close() })
	require.NoError(p.tb, conn.SetDeadline(time.Now().Add(Patience)))
	return &Conn{reader: reader{p.tb, conn}, peer: p, conn: conn, dialed: dialed}
}

// Write sends bytes. The worker may hang up before it has taken them all; the next
// read tells.
func (c *Conn) Write(b ...byte) { _, _ = c.conn.Write(b) }

// ReadToEnd returns what the worker still sends. It must hang up within hangUpLimit.
func (c *Conn) ReadToEnd() []byte {
	c.tb.Helper()
	_ = c.conn.SetDeadline(time.Now().Add(hangUpLimit)) // fails if it has hung up already
	rest, err := io.ReadAll(c.conn)
	require.NotErrorIs(c.tb, err, os.ErrDeadlineExceeded, "the worker did not hang up")
	return rest
}

// ExpectEnd checks that the worker hangs up without another byte.
func (c *Conn) ExpectEnd() {
	c.tb.Helper()
	require.Empty(c.tb, c.ReadToEnd(), "bytes before the worker hung up")
}

// Close hangs up.
func (c *Conn) Close() { c.conn.Close() }
