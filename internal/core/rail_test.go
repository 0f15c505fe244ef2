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
)

func TestAJammedRailClosesWithoutWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		pool := new(stream.Pool)
		link := stream.NewLink(stream.Pump(near, pool), pool)
		r := &rail{session: &Session{worker: &Worker{Engine: new(progress.Engine)}}, link: link, flusher: link}
		link.Start(r)
		require.True(t, link.Send(wire.Header(wire.Heartbeat, 0, 0, 0), nil))
		require.False(t, link.Flush())

		start := time.Now()
		r.close()
		assert.Zero(t, time.Since(start))
	})
}
