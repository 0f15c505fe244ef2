package core

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/link/stream"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
)

func TestAFullRailClosesWithoutWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		pool := new(stream.Pool)
		link := stream.NewLink(stream.Relay(near, pool), pool)
		w := newWorker(new(progress.Engine), Config{})
		defer w.background.wait()
		w.Lock()
		defer w.Unlock()
		sess := w.Open(tagmatch.PeerIDFrom(1))
		p := &path{session: sess, link: link, rail: new(rail)}
		link.Start(p)
		require.True(t, link.Send(wire.Header(wire.Heartbeat, 0, 0, 0), nil))
		require.False(t, link.Flush())

		start := time.Now()
		sess.startDrain(net.ErrClosed)
		defer sess.rails.drainTimer.Stop()
		sess.loseRail(p, net.ErrClosed)
		assert.Zero(t, time.Since(start))
	})
}
