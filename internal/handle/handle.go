// Package handle says what lies inside an endpoint.Endpoint. Package endpoint has the
// public types and errors, which the core uses, so it cannot import the core in turn.
package handle

import (
	"context"

	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/rma"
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
	Notify(ctx context.Context, m Active) error
	StartNotify(m Active) request.Handle
	Call(ctx context.Context, m Active, reply mem.Buffer) (request.Status, error)
	StartCall(m Active, reply mem.Buffer) request.Handle
	Open(ctx context.Context, key rma.Key) (Remote, error)
	Lanes() []string
	Refusals() []error // each an *endpoint.LaneError
	Route() tl.Route
	Silent() bool
	Context() context.Context
	Close(ctx context.Context) error
	Abort(cause error)
	Fail(cause error)
}

// An Active describes an active message.
type Active struct {
	Handler uint16
	Header  []byte
	Data    mem.Buffer
}

// A Remote does the work of an endpoint.Remote's methods, which say what each does.
type Remote interface {
	Put(ctx context.Context, offset int, data mem.Buffer, u rma.Update) error
	PutSignal(ctx context.Context, offset int, data []byte, signalOffset int) error
	Get(ctx context.Context, offset int, buf mem.Buffer) error
	// Start begins a get if u is rma.Read, and otherwise a put.
	Start(offset int, buf mem.Buffer, u rma.Update) request.Handle
	// Apply is an atomic on one word, and returns the word's old value.
	Apply(ctx context.Context, offset int, u rma.Update, operand, expected uint64) (uint64, error)
	Flush(ctx context.Context) error
	Close(ctx context.Context) error
}
