package handshake

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A pipeListener accepts in-memory connections, so that tests can use fake time.
type pipeListener struct {
	conns  chan net.Conn
	errs   chan error
	closed context.Context
	close  context.CancelFunc
}

func newPipeListener() *pipeListener {
	l := &pipeListener{conns: make(chan net.Conn), errs: make(chan error, 1000)}
	l.closed, l.close = context.WithCancel(context.Background())
	return l
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case err := <-l.errs:
		return nil, err
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error   { l.close(); return nil }
func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func (l *pipeListener) dial() net.Conn {
	a, b := net.Pipe()
	l.conns <- b
	return a
}

// greet writes the peer's purpose back to it, and holds on until ctx ends.
func greet(ctx context.Context, conn net.Conn, peer Hello) {
	defer conn.Close()
	_, _ = io.WriteString(conn, peer.Purpose)
	<-ctx.Done()
}

func requireServed(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := Initiate(t.Context(), conn, testKey, dialerHello, acceptorHello.ID)
	require.NoError(t, err)
	greeting := make([]byte, len(dialerHello.Purpose))
	_, err = io.ReadFull(conn, greeting)
	require.NoError(t, err)
	require.Equal(t, dialerHello.Purpose, string(greeting))
}

// isOpen reports whether the far end of a pipe is still open.
func isOpen(conn net.Conn) bool { return conn.SetDeadline(time.Time{}) == nil }

func TestSilenceRunsOutOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newPipeListener()
		defer Serve(l, testKey, acceptorHello, nil, greet).Close()
		peer := l.dial()
		requireServed(t, peer)

		start := time.Now()
		_, err := l.dial().Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF)
		assert.Equal(t, 10*time.Second, time.Since(start))
		time.Sleep(time.Minute)
		assert.True(t, isOpen(peer), "the limit must not outlive the handshake")
	})
}

func TestOldestStrangerIsEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newPipeListener()
		s := Serve(l, testKey, acceptorHello, nil, greet)
		defer s.Close()
		early := l.dial()
		requireServed(t, early)

		start := time.Now()
		strangers := make([]net.Conn, s.pending.capacity)
		for i := range strangers {
			strangers[i] = l.dial()
		}
		requireServed(t, l.dial())
		assert.Equal(t, 250*time.Millisecond, time.Since(start))
		assert.True(t, isOpen(early))
		for i, conn := range strangers {
			assert.Equal(t, i > 0, isOpen(conn), "stranger %d", i)
		}
		_, err := Initiate(t.Context(), strangers[0], testKey, dialerHello, 0)
		assert.True(t, Transient(err), "got %v", err)
	})
}

func TestVacancyIsTakenAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newPendingSet(1, time.Hour)
		first := l.add(t.Context(), func() { t.Error("evicted") })
		time.AfterFunc(time.Second, func() { l.remove(first) })
		start := time.Now()
		require.NotNil(t, l.add(t.Context(), nil))
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestCloseEndsEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newPipeListener()
		s := Serve(l, testKey, acceptorHello, nil, greet)
		conns := []net.Conn{l.dial()}
		requireServed(t, conns[0])
		for range s.pending.capacity + 1 { // the last one waits for a seat
			conns = append(conns, l.dial())
		}
		start := time.Now()
		s.Close()
		s.Close()
		assert.Zero(t, time.Since(start))
		assert.Error(t, l.closed.Err())
		for i, conn := range conns {
			assert.False(t, isOpen(conn), "connection %d", i)
		}
	})
}

func TestWrongSecretIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		l := newPipeListener()
		s := Serve(l, testKey, acceptorHello, slog.New(slog.NewTextHandler(&log, nil)), greet)
		for range 20 {
			_, err := Initiate(t.Context(), l.dial(), RandomKey(), dialerHello, 0)
			require.ErrorIs(t, err, ErrSecret)
		}
		s.Close()
		assert.Equal(t, 1, strings.Count(log.String(), "wrong secret"))
	})
}

// A countingListener tracks the most connections that were ever open at once.
type countingListener struct {
	net.Listener
	open, peak atomic.Int64
}

type countedConn struct {
	net.Conn
	l      *countingListener
	closed atomic.Bool
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.peak.Store(max(l.peak.Load(), l.open.Add(1)))
	return &countedConn{Conn: conn, l: l}, nil
}

func (c *countedConn) Close() error {
	if !c.closed.Swap(true) {
		c.l.open.Add(-1)
	}
	return c.Conn.Close()
}

func TestFloodDoesNotKeepAPeerOut(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &countingListener{Listener: inner}
	var handled atomic.Int64
	s := Serve(l, testKey, acceptorHello, nil, func(ctx context.Context, conn net.Conn, peer Hello) {
		handled.Add(1)
		greet(ctx, conn, peer)
	})
	defer s.Close()
	dial := func() *net.TCPConn {
		conn, err := net.Dial("tcp", l.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn.(*net.TCPConn)
	}

	hello := mustEncode(t, dialerHello)
	for range s.pending.capacity / 2 {
		dial()
		_, _ = dial().Write(hello[:20])
		_, _ = dial().Write(hello)
		for _, b := range [][]byte{
			[]byte("GET / HTTP/1.1\r\n\r\n"),
			[]byte("\x01tagwire\x01\xff\xff"),
			append(hello, make([]byte, proofLen)...),
			nil,
		} {
			conn := dial()
			_, _ = conn.Write(b)
			_ = conn.SetLinger(0) // close with a reset
			require.NoError(t, conn.Close())
		}
	}
	requireServed(t, dial())

	s.Close()
	assert.EqualValues(t, 1, handled.Load())
	assert.LessOrEqual(t, l.peak.Load(), int64(s.pending.capacity+1))
	assert.Zero(t, l.open.Load())
}
