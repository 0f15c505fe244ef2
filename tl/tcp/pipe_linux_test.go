package tcp

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/testenv"
	"github.com/tagwire/tagwire/tl"
)

func (e *end) lender() *socketLink { return e.Link.(*socketLink) }

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// receives polls until the next frame has come, and flushes its sender meanwhile.
func (e *end) receives(t *testing.T, from *end, want []byte) {
	next := e.frames + 1
	require.NoError(t, e.pollUntil(t, func() bool {
		from.Flush()
		return e.frames == next
	}))
	require.True(t, bytes.Equal(want, e.body), "frame %d", next)
}

// Frames are sent until the socket is full, so the last is left in the pipe. The odd
// offset gives a body one page more than the pipe holds.
func TestLentFramesKeepTheirPlace(t *testing.T) {
	a, b := pair(t)
	data := noise(tl.MaxBody + 1)
	bodies := [][]byte{data[1:], data[:minLoan], data[2:][:minLoan], data[:tl.MaxBody]}
	for range 3 {
		sent := 0
		for ; a.Flush(); sent++ {
			send := a.lender().Lend
			if sent%len(bodies) == 2 {
				send = a.Send
			}
			if !send(tl.Header{}, bodies[sent%len(bodies)]) {
				break
			}
		}
		for i := range sent {
			b.receives(t, a, bodies[i%len(bodies)])
		}
	}
}

func TestFewConnectionsLendAtOnce(t *testing.T) {
	var busy *end
	for range maxPipes {
		busy, _ = pair(t)
		require.True(t, busy.lender().Lends(minLoan))
		require.True(t, busy.lender().Lend(tl.Header{}, noise(minLoan)))
		if !busy.lender().Lends(minLoan) {
			testenv.Skip(t, "this system refuses vmsplice or a pipe of 1 MiB")
		}
	}
	late, _ := pair(t)
	assert.False(t, late.lender().Lends(minLoan))
	require.NoError(t, busy.Close())
	assert.True(t, late.lender().Lends(minLoan))
}

func TestPipeIsHeldOnlyWhileBusy(t *testing.T) {
	a, b := pair(t)
	body, s := noise(tl.MaxBody), a.lender().socket
	require.NoError(t, unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 64<<10))
	require.True(t, a.lender().Lend(tl.Header{}, body))
	if !a.lender().Lends(minLoan) {
		testenv.Skip(t, "this system refuses vmsplice or a pipe of 1 MiB")
	}
	require.False(t, a.Flush())
	arm := func() {
		_, err := a.Poll()
		require.NoError(t, err)
		require.True(t, a.Arm())
	}
	arm()
	assert.True(t, s.pipe.isOpen)
	b.receives(t, a, body)
	require.True(t, a.Flush())
	arm()
	assert.False(t, s.pipe.isOpen)
}

func TestLendCopiesWithoutAPipe(t *testing.T) {
	a, b := pair(t)
	body := noise(minLoan)
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}))
	accepted := a.lender().Lend(tl.Header{}, body)
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))

	require.True(t, accepted)
	assert.False(t, a.lender().Lends(minLoan))
	b.receives(t, a, body)
}

func TestResetDuringALoan(t *testing.T) {
	conn, peer := connect(t)
	e, body := start(t, conn), noise(tl.MaxBody)
	for e.lender().Lend(tl.Header{}, body) && e.Flush() {
		continue
	}
	reset(t, peer)
	e.await(t, unix.POLLHUP)
	for range 2 { // the kernel reports a reset only once
		assert.False(t, e.Flush())
	}
	assert.ErrorIs(t, e.pollUntil(t, never), unix.ECONNRESET)
}

// The prefix draws a reset, so the splice that follows raises SIGPIPE. That must
// neither end the process nor pass for anything but the peer's close.
func TestLoanToAClosedPeer(t *testing.T) {
	conn, peer := connect(t)
	e, body := start(t, conn), noise(minLoan)
	require.NoError(t, peer.Close())
	e.await(t, unix.POLLRDHUP)
	for e.lender().Lend(tl.Header{}, body) && e.Flush() {
		continue
	}
	assert.ErrorIs(t, e.pollUntil(t, never), io.EOF)
}
