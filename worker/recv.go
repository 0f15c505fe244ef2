package worker

import (
	"context"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

// Recv receives the oldest message that fits sel into buf. A message that is too
// long fills buf, and gives [endpoint.ErrTruncated] and its true length.
//
// Two receives that both fit a message match in the order posted. One that names
// a peer fails when that peer's connection has ended and no message from it
// fits. One that takes any source stays posted whatever becomes of the peers.
func (w *Worker) Recv(ctx context.Context, buf []byte, sel tagmatch.Selector) (endpoint.Status, error) {
	w.core.Lock()
	r := core.Receive{Selector: sel, Buffer: mem.Of(buf)}
	status, ok := w.core.Plain().TryRecv(&r)
	var err error
	if !ok {
		status, err = w.core.Plain().RecvAndWait(ctx, &r)
	}
	w.core.Unlock()
	return endpoint.Status(status), err
}

// IRecv starts a Recv. It never blocks.
func (w *Worker) IRecv(buf []byte, sel tagmatch.Selector) endpoint.Request {
	return w.IRecvBuffer(mem.Of(buf), sel)
}

// IRecvBuffer is IRecv for any kind of buffer.
func (w *Worker) IRecvBuffer(buf mem.Buffer, sel tagmatch.Selector) endpoint.Request {
	w.core.Lock()
	r := core.Request(w.core.Plain().StartRecv(&core.Receive{Selector: sel, Buffer: buf}).Handle())
	w.core.Unlock()
	return r
}

// Probe waits for a message that fits sel and claims it, so that the caller can
// learn its length before receiving it and no other receive can take it. With a
// context that has ended, Probe returns a message only if one has arrived.
func (w *Worker) Probe(ctx context.Context, sel tagmatch.Selector) (Message, error) {
	return (&Scope{w.core, w.core.Plain()}).Probe(ctx, sel)
}

// A Message has been claimed by Probe. It must be received, once: until then it
// holds memory here or keeps its send pending. An empty buffer discards it.
type Message struct {
	endpoint.Status
	claim core.Claim
}

// Recv receives the message into buf.
func (m Message) Recv(ctx context.Context, buf []byte) (endpoint.Status, error) {
	return m.IRecvBuffer(mem.Of(buf)).Wait(ctx)
}

// IRecvBuffer starts to receive the message into any kind of buffer.
func (m Message) IRecvBuffer(buf mem.Buffer) endpoint.Request {
	return m.IRecv(&Receive{Buffer: buf})
}

// IRecv starts to receive the message as r says, apart from its selector.
func (m Message) IRecv(r *Receive) endpoint.Request {
	if r == nil {
		return endpoint.Completed(errNilReceive)
	}
	return core.Request(m.claim.IRecv((*core.Receive)(r)))
}
