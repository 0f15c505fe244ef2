// Package handle says what lies inside an endpoint.Endpoint. Package endpoint has the
// public types and errors, which the core uses, so it cannot import the core in turn.
package handle

import (
	"context"

	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// An Endpoint is the only field of an endpoint.Endpoint.
type Endpoint struct {
	Peer    tagmatch.PeerID
	Session Session
}

// A Session does the work of an endpoint's methods, which say what each does. Its own
// take the worker's lock.
type Session interface {
	Send(ctx context.Context, tag uint64, data []byte) error
	StartSend(tag uint64, data mem.Buffer, sync bool) request.Handle
	Lanes() []string
	Refusals() []error // each an *endpoint.LaneError
	Route() tl.Route
	Silent() bool
	Context() context.Context
	Close(ctx context.Context) error
	Abort(cause error)
	Fail(cause error)
}
