package secure

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
)

const (
	bindingLabel = "EXPORTER-tagwire"
	bindingLen   = 32
)

// A Conn is a connection whose bytes a TLS session protects.
type Conn interface {
	net.Conn
	ConnectionState() tls.ConnectionState
}

// Binding returns the value that identifies c's session to its two ends.
func Binding(c Conn) ([]byte, error) {
	state := c.ConnectionState()
	return state.ExportKeyingMaterial(bindingLabel, nil, bindingLen)
}

// A Stream is a [Conn] on top of another connection.
type Stream struct {
	*tls.Conn
	transport transport
}

// A transport is the connection under a TLS session, whose reads and writes can be redirected.
type transport struct {
	net.Conn
	records io.ReadWriter
}

func (t *transport) Read(b []byte) (int, error)  { return t.records.Read(b) }
func (t *transport) Write(b []byte) (int, error) { return t.records.Write(b) }

// Start runs the TLS handshake on conn, within conn's deadlines. The caller closes
// conn after an error.
func Start(conn net.Conn, dialed bool) (*Stream, error) {
	s := &Stream{transport: transport{conn, conn}}
	if dialed {
		s.Conn = tls.Client(&s.transport, Dialer())
	} else {
		s.Conn = tls.Server(&s.transport, Acceptor())
	}
	if err := s.Handshake(); err != nil { //nolint:noctx // the deadlines bound it
		return nil, fmt.Errorf("starting TLS: %w", err)
	}
	return s, nil
}

// NetConn returns the connection that was given to [Start].
func (s *Stream) NetConn() net.Conn { return s.transport.Conn }

// Redirect makes the session read and write its records through rw from now on.
// No read or write may be under way.
func (s *Stream) Redirect(rw io.ReadWriter) { s.transport.records = rw }

// Close sends no TLS alert, which could block on a peer that has stopped reading. The
// protocols above tell an orderly close from a broken connection by themselves.
func (s *Stream) Close() error { return s.transport.Close() }
