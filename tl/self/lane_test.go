package self

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tagwire/tagwire/tl"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func openLane(t *testing.T) (l *lane, address string) {
	t.Helper()
	l = &lane{listener: listen()}
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	return l, l.Listener().Addr().String()
}

func TestDialOutOfReach(t *testing.T) {
	l, address := openLane(t)
	_, err := l.Dial(t.Context(), "elsewhere")
	assert.ErrorContains(t, err, "another process")

	require.NoError(t, l.Listener().Close())
	_, err = l.Dial(t.Context(), address)
	assert.ErrorIs(t, err, errNotHere)
	_, err = l.Listener().Accept()
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestFullBacklog(t *testing.T) {
	l, address := openLane(t)
	var waiting []net.Conn
	for range backlog {
		c, err := l.Dial(t.Context(), address)
		require.NoError(t, err)
		waiting = append(waiting, c)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := l.Dial(ctx, address)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	require.NoError(t, l.Listener().Close())
	for _, c := range waiting {
		_, err := c.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	}
}

func TestLinkFailsWhenThePeerGivesUp(t *testing.T) {
	for _, dialerGivesUp := range []bool{false, true} {
		l, address := openLane(t)
		stays, err := l.Dial(t.Context(), address)
		require.NoError(t, err)
		quits, err := l.Listener().Accept()
		require.NoError(t, err)
		if dialerGivesUp {
			stays, quits = quits, stays
		}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		_, err = l.Link(ctx, quits, dialerGivesUp)
		cancel()
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		_, err = l.Link(t.Context(), stays, !dialerGivesUp)
		assert.ErrorContains(t, err, "did not take up the link")
	}
}

func TestLinkRefusesAForeignConnection(t *testing.T) {
	l, _ := openLane(t)
	near, far := net.Pipe()
	_, err := l.Link(t.Context(), near, true)
	assert.ErrorContains(t, err, "its own making")
	_, err = far.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}

// A recorder is a receiver for tests that run on one goroutine.
type recorder struct {
	bodies []string
	wakes  int
}

func (r *recorder) Deliver(_ tl.Header, body []byte) bool {
	r.bodies = append(r.bodies, string(body))
	return true
}

func (*recorder) Place(tl.Header, int) []byte { return nil }
func (*recorder) Placed(tl.Header, int)       {}
func (r *recorder) Wake()                     { r.wakes++ }

func TestPeerStartsAfterSendAndClose(t *testing.T) {
	a, b := newPair()
	a.Start(new(recorder))
	require.True(t, a.Send(tl.Header{}, []byte("early")))
	require.NoError(t, a.Close())

	var r recorder
	b.Start(&r)
	assert.False(t, b.Arm())
	_, err := b.Poll()
	require.NoError(t, err)
	assert.Equal(t, []string{"early"}, r.bodies)
	assert.False(t, b.Arm())
	_, err = b.Poll()
	assert.ErrorIs(t, err, io.EOF)
}

func TestLoopDeliversToItself(t *testing.T) {
	l, costs := Loop()
	var r recorder
	l.Start(&r)
	require.True(t, l.Arm())
	long := string(make([]byte, costs.MaxBody))
	require.True(t, l.Send(tl.Header{}, []byte("short")))
	require.True(t, l.Send(tl.Header{}, []byte(long)))
	assert.Equal(t, 1, r.wakes)
	_, err := l.Poll()
	require.NoError(t, err)
	assert.Equal(t, []string{"short", long}, r.bodies)

	require.NoError(t, l.Close())
	assert.False(t, l.Send(tl.Header{}, nil))
}
