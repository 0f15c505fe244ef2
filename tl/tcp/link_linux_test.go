package tcp

import (
	"errors"
	"io"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/tl"
)

func (e *end) fd() int {
	fd, _ := e.Link.(tl.Pollable).Descriptor()
	return fd
}

// await waits, without reading, until the link's socket shows one of the events.
func (e *end) await(t *testing.T, events int16) {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(e.fd()), Events: events}}, int(patience.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			require.NoError(t, err)
			require.Equal(t, 1, n)
			return
		}
	}
}

func reset(t *testing.T, conn *net.TCPConn) {
	require.NoError(t, conn.SetLinger(0))
	require.NoError(t, conn.Close())
}

func TestSocketIsTakenOver(t *testing.T) {
	conn, _ := connect(t)
	require.NoError(t, conn.SetNoDelay(false))
	fd := start(t, conn).fd()
	assert.ErrorIs(t, conn.Close(), net.ErrClosed)

	value := func(v int, err error) int {
		require.NoError(t, err)
		return v
	}
	assert.Equal(t, 1, value(unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY)))
	assert.Equal(t, 0, value(unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE)))
	assert.Equal(t, unix.FD_CLOEXEC, value(unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)))
}

func TestDescriptorLimit(t *testing.T) {
	conn, _ := connect(t)
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}))
	_, err := new(lane).Link(t.Context(), conn, true)
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))

	require.ErrorIs(t, err, unix.EMFILE)
	assert.ErrorContains(t, err, "3 descriptors; raise the limit with ulimit -n")
	assert.ErrorIs(t, conn.Close(), net.ErrClosed)
}

func TestResetIsNotAnEnd(t *testing.T) {
	eachLink(t, func(t *testing.T, e *end, peer *net.TCPConn) {
		reset(t, peer)
		assert.ErrorIs(t, e.pollUntil(t, never), unix.ECONNRESET)
	})
}

func TestResetSeenByWrite(t *testing.T) {
	conn, peer := connect(t)
	e := start(t, conn)
	_, err := e.Poll()
	require.NoError(t, err)
	write(t, peer, rawFrame(2, []byte("hi")))
	e.await(t, unix.POLLIN)
	reset(t, peer)
	e.await(t, unix.POLLHUP)

	assert.False(t, e.Send(tl.Header{}, nil))
	assert.False(t, e.Flush())
	assert.False(t, e.Arm())
	require.ErrorIs(t, e.pollUntil(t, never), unix.ECONNRESET)
	assert.Equal(t, "hi", string(e.body))
}

func TestWriteToClosedPeerIsAnEnd(t *testing.T) {
	conn, peer := connect(t)
	e := start(t, conn)
	require.NoError(t, peer.Close())
	e.await(t, unix.POLLRDHUP)
	require.True(t, e.Send(tl.Header{}, nil))
	e.await(t, unix.POLLHUP)

	assert.False(t, e.Send(tl.Header{}, make([]byte, tl.MaxBody)))
	assert.Equal(t, io.EOF, e.pollUntil(t, never))
}

// carry sends n frames and polls until they have arrived. It does not allocate.
func carry(tb testing.TB, from, to *end, n int, body []byte) {
	for target := to.frames + n; to.frames < target; {
		for n > 0 && from.Send(tl.Header{}, body) {
			n--
		}
		from.Flush()
		if _, err := to.Poll(); err != nil {
			tb.Fatal(err)
		}
	}
}

func pair(tb testing.TB) (a, b *end) {
	dialed, accepted := connect(tb)
	return start(tb, dialed), start(tb, accepted)
}

func TestNoAllocation(t *testing.T) {
	a, b := pair(t)
	for _, size := range []int{0, 8, 4 << 10, 12 << 10, tl.MaxBody} {
		body := make([]byte, size)
		assert.Zero(t, testing.AllocsPerRun(20, func() {
			carry(t, a, b, 20, body)
			carry(t, b, a, 1, body)
			for _, e := range []*end{a, b} {
				if _, err := e.Poll(); err != nil || !e.Arm() {
					t.Error("an idle link did not arm:", err)
				}
			}
		}), "bodies of %d bytes", size)
	}
}

// The benchmarks drive both ends from one goroutine, so they show the work that
// a frame takes and not how it overlaps.

func BenchmarkRoundTrip(b *testing.B) {
	x, y := pair(b)
	body := make([]byte, 8)
	for b.Loop() {
		carry(b, x, y, 1, body)
		carry(b, y, x, 1, body)
	}
}

func BenchmarkBurst(b *testing.B) {
	const frames = 64
	for _, size := range []int{8, 4 << 10, tl.MaxBody} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			x, y := pair(b)
			body := make([]byte, size)
			b.SetBytes(int64(frames * size))
			for b.Loop() {
				carry(b, x, y, frames, body)
			}
		})
	}
}
