package endpoint

import (
	"context"

	"github.com/tagwire/tagwire/internal/handle"
	"github.com/tagwire/tagwire/tl/mem"
)

// MaxHeader is the length of an active message's longest header.
const MaxHeader = 512

// Notify sends an active message to the peer's handler with an ID, and wants no reply. The
// handler is given the header, and fetches the data, which may be of any length. When Notify
// returns nil, the message has left this process.
//
// The first message to each ID waits for the peer to confirm that it has such a handler, and
// fails with [ErrNoHandler] if it has none. A message also waits while the peer has about 2 MiB of
// this endpoint's messages queued. Long data waits until the handler asks for it or returns.
func (e *Endpoint) Notify(ctx context.Context, id uint16, header, data []byte) error {
	return e.handle.Session.Notify(ctx, handle.Active{Handler: id, Header: header, Data: mem.Of(data)})
}

// INotify starts a Notify, for any kind of buffer. It never blocks, and does not keep header.
func (e *Endpoint) INotify(id uint16, header []byte, data mem.Buffer) Request {
	return Request{e.handle.Session.StartNotify(handle.Active{Handler: id, Header: header, Data: data})}
}

// Call is Notify for a handler that replies. It receives the reply into reply, and the status
// gives its length. A reply that is too long gives [ErrTruncated], as for a receive. If the
// handler fails, the error is a [*HandlerError].
//
// The handler's context has the deadline of ctx, and ends when ctx does. Call then returns without
// waiting for the handler, and a reply that comes later is dropped. A call that has ended in that
// way may or may not have taken effect.
func (e *Endpoint) Call(ctx context.Context, id uint16, header, data, reply []byte) (Status, error) {
	status, err := e.handle.Session.Call(ctx, handle.Active{Handler: id, Header: header, Data: mem.Of(data)}, mem.Of(reply))
	return Status(status), err
}

// ICall starts a Call, for any kinds of buffer. It never blocks, and does not keep header. The
// handler's context has no deadline, and ends if the request is cancelled.
func (e *Endpoint) ICall(id uint16, header []byte, data, reply mem.Buffer) Request {
	return Request{e.handle.Session.StartCall(handle.Active{Handler: id, Header: header, Data: data}, reply)}
}
