package ipc

import (
	"context"
	"errors"
	"net"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/tl"
)

// A Lane is one worker's cuda lane. It is a [tl.Lane] and a [device.Lane].
type Lane struct{}

// NewLane returns a lane. It does not call the driver.
func NewLane(tl.Config) *Lane { return &Lane{} }

// Attach implements [device.Lane].
func (*Lane) Attach(device.Host) device.Link { return nil }

// Costs implements [tl.Lane].
func (*Lane) Costs() tl.Costs { return tl.Costs{} }

// Link implements [tl.Lane].
func (*Lane) Link(_ context.Context, conn net.Conn, _ bool) (tl.Link, error) {
	conn.Close()
	return nil, errors.New("cuda: this lane carries no frames")
}

// Close implements [tl.Lane].
func (*Lane) Close() error { return nil }
