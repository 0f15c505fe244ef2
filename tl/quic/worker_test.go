package quic

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

func patient(t *testing.T) context.Context { return testenv.Alone(t).Context() }

func TestDialAPortAndEncrypt(t *testing.T) {
	opts := []worker.Option{worker.WithSecret([]byte("sesame")), worker.WithSetting("TAGWIRE_ENCRYPT", "on")}
	near, far := workertest.New(t, "quic", opts...), workertest.New(t, "quic", opts...)
	ep, err := near.Dial(patient(t), far.ListenAddr().String())
	require.NoError(t, err)
	assert.Equal(t, []string{"quic"}, ep.Lanes())
	require.NoError(t, ep.Send(patient(t), 1, []byte("hello")))
	got := make([]byte, 5)
	_, err = far.Recv(patient(t), got, tagmatch.Tag(1))
	require.NoError(t, err)
	assert.Equal(t, "hello", string(got))
}

func TestFixedPortThatIsTaken(t *testing.T) {
	earlier := workertest.New(t, "tcp")
	hostport := earlier.ListenAddr().String()
	taken, err := net.ListenPacket("udp", hostport)
	if err == nil { // otherwise somebody else has it, which is as good
		defer func() { require.NoError(t, taken.Close()) }()
	}
	require.NoError(t, earlier.Close(patient(t)))
	_, err = worker.New(worker.WithLanes("quic"), worker.WithListen(hostport))
	require.ErrorContains(t, err, "cannot listen")
}

func TestCallersAreBounded(t *testing.T) {
	l := openLane(t)
	l.listener.pending.Store(maxPending)
	_, err := l.Dial(patient(t), l.listener.Addr().String())
	require.ErrorIs(t, err, errRefused)
}

// This needs a listener that has refused nobody. A hello spans two packets, and the second
// of a refused one would count as a new caller.
func TestALinkFreesItsCallersSeat(t *testing.T) {
	l := openLane(t)
	l.listener.pending.Store(maxPending - 1)
	near, err := l.Dial(patient(t), l.listener.Addr().String())
	require.NoError(t, err)
	defer near.Close()
	far, err := l.listener.Accept()
	require.NoError(t, err)
	assert.EqualValues(t, maxPending, l.listener.pending.Load())
	link, err := l.Link(patient(t), far, false)
	require.NoError(t, err)
	assert.EqualValues(t, maxPending-1, l.listener.pending.Load())
	require.NoError(t, link.Close())
}
