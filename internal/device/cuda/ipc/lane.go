package ipc

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/device/cuda/forward"
	"github.com/tagwire/tagwire/tl"
)

// A Lane is one worker's cuda lane. It is a [tl.DeviceLane].
type Lane struct {
	forwarder *forward.Engine
	closing   sync.WaitGroup // its links' handles that are being closed
}

// NewLane returns a lane. It does not call the driver.
func NewLane(config tl.Config) *Lane { return &Lane{forwarder: forward.New(config)} }

// Attach implements [tl.DeviceLane].
func (l *Lane) Attach(e tl.DeviceEndpoint) tl.DeviceLink { return newLink(l, e) }

// Costs implements [tl.Lane]. They are those of frames, of which this lane has none.
func (*Lane) Costs() tl.Costs { return tl.Costs{} }

// Link implements [tl.Lane], and always fails.
func (*Lane) Link(_ context.Context, conn net.Conn, _ bool) (tl.Link, error) {
	conn.Close()
	return nil, errors.New("cuda: this lane carries no frames, and needs another beside it")
}

// Close implements [tl.Lane]. It waits for handles to close and staging buffers to be
// freed, but not for a user's kernel that holds them up.
func (l *Lane) Close() error {
	closed := make(chan struct{})
	go func() {
		l.forwarder.Close()
		l.closing.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(grace):
	}
	return nil
}
