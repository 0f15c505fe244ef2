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
