package endpoint

import (
	"context"
	"errors"

	"github.com/tagwire/tagwire/internal/handle"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

var errAbortCalled = errors.New("Abort was called")

// An Endpoint is the connection between two workers. They share one, however
// often or simultaneously they connect. It is opaque, and only a worker makes one.
type Endpoint struct{ handle handle.Endpoint }

// Send sends data with a tag. When it returns nil, the message has left this
// process.
func (e *Endpoint) Send(ctx context.Context, tag uint64, data []byte) error {
	return e.handle.Session.Send(ctx, tag, data)
}

// ISend starts a Send. It never blocks.
func (e *Endpoint) ISend(tag uint64, data []byte) Request {
	return e.ISendBuffer(tag, mem.Of(data))
}

// ISendBuffer is ISend for any kind of buffer.
func (e *Endpoint) ISendBuffer(tag uint64, data mem.Buffer) Request {
	return Request{e.handle.Session.StartSend(tag, data, false)}
}

// ISendSync is ISendBuffer for a synchronous send: one that completes only after
// a receive has matched it, however short the message.
func (e *Endpoint) ISendSync(tag uint64, data mem.Buffer) Request {
	return Request{e.handle.Session.StartSend(tag, data, true)}
}

// Peer returns the identity of the worker at the other end.
func (e *Endpoint) Peer() tagmatch.PeerID { return e.handle.Peer }

// Lanes returns the names of the lanes in use, best first. There are none until
// the connection has been made. The cuda lane is among them once it has carried
// a message.
func (e *Endpoint) Lanes() []string { return e.handle.Session.Lanes() }

// Refusals says why each better lane is not in use. For the cuda lane that may be
// why it did not carry the last message that it was offered.
func (e *Endpoint) Refusals() []*LaneError {
	var refusals []*LaneError
	for _, r := range e.handle.Session.Refusals() {
		refusals = append(refusals, r.(*LaneError)) //nolint:errorlint // it is not wrapped
	}
	return refusals
}

// Context returns a context that ends with the connection. Its cause is a
// [*PeerError] that matches [ErrClosed], [ErrPeerClosed], [ErrAborted] or
// [ErrPeerFailed].
func (e *Endpoint) Context() context.Context { return e.handle.Session.Context() }

// Close ends the connection in both directions. It waits for pending sends, and
// refuses the peer's sends that are waiting for a receive, so two sides that
// close together do not deadlock. If it returns nil, the peer has received or
// holds every message that was sent and not cancelled. If ctx ends first, the
// connection is aborted and the error says what was outstanding.
//
// Whole messages from the peer stay receivable.
func (e *Endpoint) Close(ctx context.Context) error { return e.handle.Session.Close(ctx) }

// Abort ends the connection without waiting. Pending operations on both sides
// fail with [ErrAborted], and the peer's unmatched messages are dropped. If the
// link is too full to take the news, the peer sees only [ErrPeerFailed].
func (e *Endpoint) Abort() { e.handle.Session.Abort(errAbortCalled) }

// Fail ends the connection with [ErrPeerFailed] and cause, unless it has ended. It is for
// a caller that has learnt by other means that the peer is dead, so the worker's Close
// does not report what was lost with it.
func (e *Endpoint) Fail(cause error) {
	if cause == nil {
		cause = errors.New("no cause was given")
	}
	e.handle.Session.Fail(cause)
}

// Silent reports whether nothing has come from the peer for half the liveness limit, or
// nothing had when the connection ended. Such a peer may be alive and cut off.
func (e *Endpoint) Silent() bool { return e.handle.Session.Silent() }
