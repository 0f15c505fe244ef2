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

func TestAJammedRailClosesWithoutWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		pool := new(stream.Pool)
		link := stream.NewLink(stream.Pump(near, pool), pool)
		h := newWorker(new(progress.Engine), Config{})
		defer h.background.wait()
		h.Lock()
		defer h.Unlock()
		c := h.Open(tagmatch.PeerIDFrom(1))
		p := &path{session: c, link: link, rail: new(rail)}
		link.Start(p)
		require.True(t, link.Send(wire.Header(wire.Heartbeat, 0, 0, 0), nil))
		require.False(t, link.Flush())

		start := time.Now()
		c.startDrain(net.ErrClosed)
		defer c.rails.drainTimer.Stop()
		c.loseRail(p, net.ErrClosed)
		assert.Zero(t, time.Since(start))
	})
}
