package handshake

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"net"
	"time"

	"github.com/tagwire/tagwire/internal/net/secure"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// Encrypt is the feature bit of a side that talks only under TLS. If either hello
// has it, TLS starts right after the hellos. The proofs cover both hellos, so
// nobody between the two sides can clear it.
const Encrypt uint64 = 1 << 0

// Rails is the feature bit of a worker that takes further connections for a link.
const Rails uint64 = 1 << 1

// Reconnects is the feature bit of a worker whose sessions can outlive their links.
const Reconnects uint64 = 1 << 3

// Resuming is the feature bit of a dialer that wants a new link for a session. The handshake then
// uses that session's key.
const Resuming uint64 = 1 << 4

// DeviceLane returns the feature bits of a worker that uses the named lane for device memory:
// bit 2, and the CRC-32 of the name in the upper half.
func DeviceLane(name string) uint64 { return 1<<2 | uint64(crc32.ChecksumIEEE([]byte(name)))<<32 }

// UsesDeviceLane reports whether the hello's sender uses the named lane for device memory.
func (h Hello) UsesDeviceLane(name string) bool {
	const mask = 1<<2 | math.MaxUint32<<32
	return h.Features&mask == DeviceLane(name)
}

// A Result is the outcome of a handshake.
type Result struct {
	Hello // the peer's

	// Conn takes the place of the connection on which the handshake began.
	// Closing either closes both.
	Conn net.Conn
}

// featuresOn returns the features that h's side announces on conn.
func (h Hello) featuresOn(conn net.Conn) uint64 {
	if h.ClearOnLoopback && tcpnet.OverLoopback(conn) {
		return h.Features &^ Encrypt
	}
	return h.Features
}

// protect starts TLS if the features of the two hellos ask for it and conn does not
// have it already. It returns the connection to go on with, and the key for the
// proofs, which under TLS is good for that session alone.
func protect(conn net.Conn, key Key, features uint64, dialed bool) (net.Conn, Key, error) {
	secured, ok := conn.(secure.Conn)
	if !ok {
		if features&Encrypt == 0 {
			return conn, key, nil
		}
		var err error
		secured, err = startTLS(conn, dialed)
		if err != nil {
			return nil, Key{}, err
		}
	}
	binding, err := secure.Binding(secured)
	if err != nil {
		return nil, Key{}, err
	}
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte("tagwire session"))
	mac.Write(binding)
	return secured, Key(mac.Sum(nil)), nil
}

// stallTime is far longer than TLS takes to start, even on a busy machine.
const stallTime = time.Second

// errStalled names a likely MTU problem, since TLS sends the first long packets of a
// connection.
var errStalled = errors.New("the peer answered, and then the start of TLS stalled: if it is not overloaded, " + tcpnet.MTUAdvice)

func startTLS(conn net.Conn, dialed bool) (secure.Conn, error) {
	began := time.Now()
	secured, err := secure.Start(conn, dialed)
	switch {
	case err == nil:
		return secured, nil
	case time.Since(began) >= stallTime && !tcpnet.OverLoopback(conn):
		if Transient(err) { // an overloaded listener may have evicted this connection
			return nil, fmt.Errorf("%w: %w", errStalled, err)
		}
		return nil, errStalled
	case Transient(err):
		return nil, err
	}
	return nil, fmt.Errorf("%w, or something on the way tampers with the connection: %w", ErrForeign, err)
}
