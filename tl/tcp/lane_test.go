package tcp

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/lanetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestLane(t *testing.T) {
	drivers := tl.Drivers()
	require.Len(t, drivers, 1)
	assert.Equal(t, "tcp", drivers[0].Name)
	assert.Equal(t, 40, drivers[0].Priority)
	lanetest.Run(t, drivers[0])
}

// A wrappingLane hides that its connections are TCP, as TLS would.
type wrappingLane struct{ lane }

func (l *wrappingLane) Link(ctx context.Context, conn net.Conn, dialed bool) (tl.Link, error) {
	return l.lane.Link(ctx, struct{ net.Conn }{conn}, dialed)
}

func TestLaneOnOtherConnections(t *testing.T) {
	lanetest.Run(t, tl.Driver{Open: func(tl.Config) (tl.Lane, error) { return new(wrappingLane), nil }})
}
