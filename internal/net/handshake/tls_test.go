package handshake

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/secure"
)

// through runs a handshake between sides with the given features, whose connections
// both end at middle.
func through(t *testing.T, features [2]uint64, middle func(dialer, acceptor net.Conn)) (sessions [2]Result, errs [2]error) {
	dialer, fromDialer := net.Pipe()
	acceptor, fromAcceptor := net.Pipe()
	var running sync.WaitGroup
	running.Go(func() { middle(fromDialer, fromAcceptor) })
	running.Go(func() {
		defer acceptor.Close()
		sessions[1], errs[1] = Respond(t.Context(), acceptor, testKey, Hello{ID: 2, Features: features[1]})
	})
	sessions[0], errs[0] = Initiate(t.Context(), dialer, testKey, Hello{ID: 1, Features: features[0]}, 2)
	dialer.Close()
	running.Wait()
	return sessions, errs
}

func relay(a, b net.Conn) {
	forward := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	var other sync.WaitGroup
	other.Go(func() { forward(a, b) })
	forward(b, a)
	other.Wait()
}

// passHellos forwards the two hellos, less some of their features.
func passHellos(t *testing.T, dialer, acceptor net.Conn, cleared uint64) {
	for _, way := range [][2]net.Conn{{dialer, acceptor}, {acceptor, dialer}} {
		hello, err := readHello(way[0])
		if assert.NoError(t, err) {
			hello[prefixLen+8] &^= byte(cleared)
			_, err = way[1].Write(hello)
			assert.NoError(t, err)
		}
	}
}

var whoEncrypts = [][2]uint64{{Encrypt, 0}, {0, Encrypt}, {Encrypt, Encrypt}}

func TestEitherSideBringsTLS(t *testing.T) {
	for _, features := range whoEncrypts {
		sessions, errs := through(t, features, relay)
		for i, s := range sessions {
			require.NoError(t, errs[i])
			assert.Implements(t, (*secure.Conn)(nil), s.Conn)
		}
	}
}

func TestProofsHoldForOneSessionAlone(t *testing.T) {
	_, errs := through(t, [2]uint64{Encrypt, Encrypt}, func(dialer, acceptor net.Conn) {
		passHellos(t, dialer, acceptor, 0)
		a, err1 := secure.Start(dialer, false)
		b, err2 := secure.Start(acceptor, true)
		if assert.NoError(t, err1) && assert.NoError(t, err2) {
			relay(a, b)
		}
	})
	require.ErrorIs(t, errs[0], ErrSecret)
	require.ErrorIs(t, errs[1], ErrSecret)
}

func TestEncryptCannotBeCleared(t *testing.T) {
	for _, features := range whoEncrypts {
		_, errs := through(t, features, func(dialer, acceptor net.Conn) {
			passHellos(t, dialer, acceptor, Encrypt)
			relay(dialer, acceptor)
		})
		require.Error(t, errs[0], features)
		require.Error(t, errs[1], features)
	}
}

// A placedConn is a connection between two given addresses.
type placedConn struct {
	net.Conn
	local, remote string
}

func (c placedConn) LocalAddr() net.Addr  { return &net.TCPAddr{IP: net.ParseIP(c.local)} }
func (c placedConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.remote)} }

func TestOnlyLoopbackWithdrawsEncrypt(t *testing.T) {
	auto := Hello{Features: Encrypt | Rails, ClearOnLoopback: true}
	for conn, want := range map[placedConn]uint64{
		{local: "127.0.0.1", remote: "127.0.0.2"}:        Rails,
		{local: "::1", remote: "::1"}:                    Rails,
		{local: "::ffff:127.0.0.1", remote: "127.0.0.1"}: Rails,
		{local: "192.0.2.1", remote: "192.0.2.1"}:        Encrypt | Rails,
		{local: "127.0.0.1", remote: "192.0.2.1"}:        Encrypt | Rails,
		{local: "192.0.2.1", remote: "127.0.0.1"}:        Encrypt | Rails,
	} {
		assert.Equal(t, want, auto.featuresOn(conn), "%s to %s", conn.local, conn.remote)
		assert.Equal(t, Encrypt, Hello{Features: Encrypt}.featuresOn(conn))
	}
}
