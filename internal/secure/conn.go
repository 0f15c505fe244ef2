package secure

import (
	"crypto/tls"
	"fmt"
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

// Start runs the TLS handshake on conn, within conn's deadlines. The caller closes
// conn after an error.
func Start(conn net.Conn, dialed bool) (Conn, error) {
	var c *tls.Conn
	if dialed {
		c = tls.Client(conn, Dialer())
	} else {
		c = tls.Server(conn, Acceptor())
	}
	if err := c.Handshake(); err != nil { //nolint:noctx // the deadlines bound it
		return nil, fmt.Errorf("starting TLS: %w", err)
	}
	return abrupt{c}, nil
}

// abrupt closes without an alert, which could wait for a peer that has stopped
// reading. The protocols above have their own ways to tell an end from a cut.
type abrupt struct{ *tls.Conn }

func (c abrupt) Close() error { return c.NetConn().Close() }
