package tcp

import (
	"bytes"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/net/secure"
	"github.com/tagwire/tagwire/tl"
)

// A tlsPeer is the other side of a link under TLS. The test decides when and how its
// records reach the socket.
type tlsPeer struct {
	socket  *net.TCPConn
	session *secure.Stream
}

func startUnderTLS(t *testing.T) (*end, tlsPeer) {
	dialed, accepted := connect(t)
	peer := tlsPeer{socket: accepted}
	var accepting sync.WaitGroup
	var acceptErr error
	accepting.Go(func() { peer.session, acceptErr = secure.Start(accepted, false) })
	session, err := secure.Start(dialed, true)
	accepting.Wait()
	require.NoError(t, err)
	require.NoError(t, acceptErr)
	return start(t, session), peer
}

func (p tlsPeer) encrypt(t *testing.T, plaintext []byte) []byte {
	var records bytes.Buffer
	p.session.Redirect(&records)
	write(t, p.session, plaintext)
	return records.Bytes()
}

func TestTLSNeedsNoGoroutineAndIdlesWithoutAllocating(t *testing.T) {
	before := goleak.IgnoreCurrent()
	e, peer := startUnderTLS(t)
	write(t, peer.session, rawFrame(2, []byte("hi")))
	require.NoError(t, e.pollUntil(t, func() bool { return e.frames == 1 }))
	goleak.VerifyNone(t, before)
	assert.Zero(t, testing.AllocsPerRun(100, func() { _, _ = e.Poll() }))
	assert.True(t, e.Arm())
}

func TestRecordArrivesByteByByte(t *testing.T) {
	e, peer := startUnderTLS(t)
	for _, b := range peer.encrypt(t, rawFrame(5, []byte("hello"))) {
		require.Zero(t, e.frames)
		write(t, peer.socket, []byte{b})
		e.await(t, unix.POLLIN)
		_, err := e.Poll()
		require.NoError(t, err)
	}
	assert.Equal(t, "hello", string(e.body))
}

// The socket is empty after the first Poll, so no event would announce the other frames.
func TestLinkDoesNotArmWhileTLSHoldsFrames(t *testing.T) {
	const frames = 100
	e, peer := startUnderTLS(t)
	write(t, peer.session, bytes.Repeat(rawFrame(100, make([]byte, 100)), frames))
	e.await(t, unix.POLLIN)
	require.NoError(t, e.pollUntil(t, e.Arm))
	assert.Equal(t, frames, e.frames)
}

func TestFramesBeforeABadRecordAreDelivered(t *testing.T) {
	for want, spoil := range map[string]func(record []byte) []byte{
		"altered on its way: local error: tls: bad record MAC": func(r []byte) []byte { r[10] ^= 1; return r },
		"altered on its way: tls: oversized record":            func(r []byte) []byte { r[3] = 0xff; return r },
		"in the middle of a frame":                             func(r []byte) []byte { return r[:len(r)-1] },
	} {
		e, peer := startUnderTLS(t)
		good := peer.encrypt(t, rawFrame(0, nil))
		write(t, peer.socket, append(good, spoil(peer.encrypt(t, rawFrame(0, nil)))...))
		require.NoError(t, peer.socket.CloseWrite())
		assert.ErrorContains(t, e.pollUntil(t, never), want)
		assert.Equal(t, 1, e.frames)
	}
}

func TestFullSocketUnderTLSLosesNothing(t *testing.T) {
	e, peer := startUnderTLS(t)
	body := bytes.Repeat([]byte("0123456"), 10_000)
	var want []byte
	for e.Send(tl.Header{W0: 1, W1: 2, W2: 3}, body) {
		want = append(want, rawFrame(uint32(len(body)), body)...)
	}
	require.False(t, e.Flush(), "part of a record is still in the process")

	got := make([]byte, len(want))
	var reading sync.WaitGroup
	reading.Go(func() {
		_, err := io.ReadFull(peer.session, got)
		assert.NoError(t, err)
	})
	require.NoError(t, e.pollUntil(t, e.Flush))
	reading.Wait()
	assert.True(t, bytes.Equal(want, got))
}
