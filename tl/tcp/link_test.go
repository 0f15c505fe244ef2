package tcp

import (
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

const patience = time.Minute

func connect(tb testing.TB) (dialed, accepted *net.TCPConn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	defer listener.Close()
	dialed, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = dialed.Close() })
	accepted, err = listener.(*net.TCPListener).AcceptTCP()
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = accepted.Close() })
	return dialed, accepted
}

// An end is a link and its receiver, which keeps only the last frame.
type end struct {
	tl.Link
	tl.Flusher
	frames int
	header tl.Header
	body   []byte
}

func start(tb testing.TB, conn net.Conn) *end {
	link, err := new(lane).Link(tb.Context(), conn, true)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, link.Close()) })
	e := &end{Link: link, Flusher: link.(tl.Flusher), body: make([]byte, tl.MaxBody)}
	link.Start(e)
	return e
}

func (*end) Wake()                             {}
func (e *end) Place(_ tl.Header, n int) []byte { return e.body[:n] }

func (e *end) Placed(h tl.Header, n int) {
	e.frames++
	e.header, e.body = h, e.body[:n]
}

func (e *end) Deliver(h tl.Header, body []byte) bool {
	e.Placed(h, copy(e.Place(h, len(body)), body))
	return true
}

// pollUntil polls until done reports true or Poll fails.
func (e *end) pollUntil(t *testing.T, done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); runtime.Gosched() {
		if _, err := e.Poll(); err != nil {
			return err
		}
		require.True(t, time.Now().Before(deadline), "nothing happened")
	}
	return nil
}

func never() bool { return false }

// rawFrame returns a frame that claims a body of n bytes, whatever it has.
func rawFrame(n uint32, body []byte) []byte {
	b := binary.LittleEndian.AppendUint32(nil, n)
	for word := range uint64(3) {
		b = binary.LittleEndian.AppendUint64(b, word+1)
	}
	return append(b, body...)
}

// eachLink runs test on both kinds of link, against a peer that the test plays.
func eachLink(t *testing.T, test func(t *testing.T, e *end, peer *net.TCPConn)) {
	t.Run("tcp", func(t *testing.T) {
		conn, peer := connect(t)
		test(t, start(t, conn), peer)
	})
	t.Run("wrapped", func(t *testing.T) {
		conn, peer := connect(t)
		test(t, start(t, struct{ net.Conn }{conn}), peer)
	})
}

func write(t *testing.T, conn net.Conn, b []byte) {
	_, err := conn.Write(b)
	require.NoError(t, err)
}

func TestFrameArrivesByteByByte(t *testing.T) {
	eachLink(t, func(t *testing.T, e *end, peer *net.TCPConn) {
		for _, b := range rawFrame(5, []byte("hello")) {
			require.Zero(t, e.frames)
			write(t, peer, []byte{b})
			require.Eventually(t, func() bool {
				progressed, _ := e.Poll()
				return progressed
			}, patience, time.Millisecond)
		}
		assert.Equal(t, tl.Header{W0: 1, W1: 2, W2: 3}, e.header)
		assert.Equal(t, "hello", string(e.body))
	})
}

func TestCutFrame(t *testing.T) {
	for name, cut := range map[string][]byte{
		"after the header": rawFrame(5, nil),
		"in a small body":  rawFrame(5, []byte("he")),
		"in a large body":  rawFrame(tl.MaxBody, make([]byte, 5000)),
	} {
		t.Run(name, func(t *testing.T) {
			eachLink(t, func(t *testing.T, e *end, peer *net.TCPConn) {
				write(t, peer, append(rawFrame(0, nil), cut...))
				require.NoError(t, peer.Close())
				err := e.pollUntil(t, never)
				require.ErrorIs(t, err, io.ErrUnexpectedEOF)
				assert.ErrorContains(t, err, "in the middle of a frame")
				assert.Equal(t, 1, e.frames)
			})
		})
	}
}

func TestHugeClaimedLength(t *testing.T) {
	eachLink(t, func(t *testing.T, e *end, peer *net.TCPConn) {
		write(t, peer, rawFrame(1<<32-1, nil))
		assert.ErrorContains(t, e.pollUntil(t, never), "4294967295 bytes")
	})
}

func TestLinkOnClosedConnection(t *testing.T) {
	conn, _ := connect(t)
	require.NoError(t, conn.Close())
	_, err := new(lane).Link(t.Context(), conn, true)
	assert.ErrorIs(t, err, net.ErrClosed)
}
