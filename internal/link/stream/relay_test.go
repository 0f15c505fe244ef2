package stream

import (
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The conformance suite runs on a relay in package tcp. These tests need a
// connection with no buffer, or one that fails on demand.

// startRelay returns a started relay, and a function that sleeps until it wakes.
func startRelay(t *testing.T, conn net.Conn) (p Conn, sleep func()) {
	woken := make(chan struct{}, 1)
	p = Relay(conn, new(Pool))
	p.Start(func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	})
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p, func() {
		select {
		case <-woken:
		case <-time.After(time.Minute):
			require.Fail(t, "the relay did not wake its reader")
		}
	}
}

func TestRelayIsFlushedOnlyOnceWritten(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	p, sleep := startRelay(t, near)
	n, err := p.Write([]byte("ab"), []byte("c"))
	require.NoError(t, err)
	require.Equal(t, 3, n)

	got := make([]byte, 3)
	_, err = io.ReadFull(far, got[:2])
	require.NoError(t, err)
	assert.False(t, p.Flushed())
	n, err = p.Write([]byte("d"), nil)
	require.NoError(t, err)
	assert.Zero(t, n)

	require.True(t, p.Arm())
	_, err = io.ReadFull(far, got[2:])
	require.NoError(t, err)
	sleep()
	assert.True(t, p.Flushed())
	assert.Equal(t, "abc", string(got))
}

func TestRelayClosesWhileBlocked(t *testing.T) {
	near, far := net.Pipe()
	t.Cleanup(func() { far.Close() })
	p, _ := startRelay(t, near)
	_, err := p.Write([]byte("never read"), nil)
	require.NoError(t, err)
	_, err = far.Write([]byte("never collected"))
	require.NoError(t, err)
	assert.False(t, p.Flushed())
}

var errWrite = errors.New("the write failed")

// An unwritable has something to read, and then stays silent.
type unwritable struct {
	net.Conn
	unread []byte
}

func (*unwritable) Write([]byte) (int, error) { return 0, errWrite }

func (c *unwritable) Read(b []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(b)
	}
	n := copy(b[:1], c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func TestRelayReadsOnAfterFailedWrite(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	p, sleep := startRelay(t, &unwritable{near, []byte("last words")})
	_, err := p.Write([]byte("x"), nil)
	require.NoError(t, err)

	var got []byte
	for buf := make([]byte, 16); err == nil; {
		var n int
		n, err = p.Read(buf, nil)
		got = append(got, buf[:n]...)
		if n == 0 && err == nil && p.Arm() {
			sleep()
		}
	}
	assert.Equal(t, "last words", string(got))
	assert.Equal(t, errWrite, err)
	assert.False(t, p.Flushed())
	_, err = p.Write([]byte("x"), nil)
	assert.Equal(t, errWrite, err)
}
