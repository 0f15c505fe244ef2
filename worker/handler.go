package worker

import (
	"context"
	"errors"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

// A Handler handles the active messages that peers send with [endpoint.Endpoint.Notify] and
// [endpoint.Endpoint.Call]. It runs on a goroutine of its own and may block, so handlers run at
// the same time and in no fixed order. As on any goroutine, a panic ends the process.
//
// For a call, ctx has the caller's deadline. It ends when the caller gives up, the endpoint begins
// to close or fails, or the handler returns. For a notification it ends when the worker closes.
// Neither ctx nor m may be used after the handler has returned.
type Handler func(ctx context.Context, m Incoming)

// A HandlerOption changes how a handler runs.
type HandlerOption func(*handlerOptions)

type handlerOptions struct{ inline bool }

// Inline has a handler run as a callback, under the rules in the package's documentation, which
// is quicker. It must not block, but it may call the methods of its [Incoming].
//
// A peer's messages to inline handlers are handled one at a time, in the order sent. One whose
// data is long gets a goroutine, and that peer's later messages wait for it. So an inline handler
// may still run for several peers at once.
func Inline() HandlerOption { return func(o *handlerOptions) { o.inline = true } }

// Handle registers the handler for an ID, for the rest of the worker's life. It is an error
// if the ID has one. [WithMaxHandlers] bounds how many handlers run at once.
func (w *Worker) Handle(id uint16, h Handler, opts ...HandlerOption) error {
	if h == nil {
		return errors.New("the handler is nil")
	}
	var o handlerOptions
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	w.core.Lock()
	defer w.core.Unlock()
	return w.core.Handle(id, func(ctx context.Context, m core.Incoming) { h(ctx, Incoming{m}) }, o.inline)
}

// An Incoming is an active message that has arrived. It is a small value, and its copies stand
// for the same message.
type Incoming struct{ core core.Incoming }

// Header returns the message's header, which is valid until the handler returns.
func (m Incoming) Header() []byte { return m.core.Header }

// Len returns the length of the message's data in bytes.
func (m Incoming) Len() int { return m.core.Len }

// Source returns the identity of the sender.
func (m Incoming) Source() tagmatch.PeerID { return m.core.Session.Peer() }

// Endpoint returns the endpoint on which the message came.
func (m Incoming) Endpoint() *endpoint.Endpoint { return m.core.Session.Endpoint() }

// Recv receives the data into buf, once. Long data moves only now. If buf is too short, it gets
// what fits and the error is [endpoint.ErrTruncated]. Data that has not been received is dropped
// when the handler answers or returns.
func (m Incoming) Recv(ctx context.Context, buf []byte) error { return m.core.Recv(ctx, mem.Of(buf)) }

// RecvBuffer is Recv for any kind of buffer.
func (m Incoming) RecvBuffer(ctx context.Context, buf mem.Buffer) error { return m.core.Recv(ctx, buf) }

// Reply answers a call with data, which may be of any length. If the caller has given up, the
// reply is dropped, and Reply returns without waiting for a receive. An inline handler's Reply
// never waits: it copies data if that cannot leave at once. While 4 MiB of such copies wait
// for a peer, so do its messages to inline handlers.
//
// A handler answers a call once, with Reply or Fail. If it returns without either, the call fails.
// The answer to a notification is dropped.
func (m Incoming) Reply(ctx context.Context, data []byte) error {
	return m.core.Reply(ctx, mem.Of(data))
}

// ReplyBuffer is Reply for any kind of buffer.
func (m Incoming) ReplyBuffer(ctx context.Context, data mem.Buffer) error {
	return m.core.Reply(ctx, data)
}

// Fail answers a call with an error, whose text the caller gets in an [endpoint.HandlerError].
// It does nothing if the call has been answered.
func (m Incoming) Fail(err error) { m.core.Fail(err) }
