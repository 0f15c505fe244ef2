package worker

import (
	"context"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/peer"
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
	w.hub.Lock()
	if status, ok := w.hub.RecvNow(buf, 0, sel); ok {
		w.hub.Unlock()
		return endpoint.Status(status), nil
	}
	op := w.hub.StartRecv(mem.Of(buf), sel)
	op.Await(ctx)
	status, err := op.Collect()
	w.hub.Unlock()
	return endpoint.Status(status), err
}

// IRecv starts a Recv. It never blocks.
func (w *Worker) IRecv(buf []byte, sel tagmatch.Selector) endpoint.Request {
	return w.IRecvBuffer(mem.Of(buf), sel)
}

// IRecvBuffer is IRecv for any kind of buffer.
func (w *Worker) IRecvBuffer(buf mem.Buffer, sel tagmatch.Selector) endpoint.Request {
	w.hub.Lock()
	r := endpoint.Request(w.hub.StartRecv(buf, sel).Handle())
	w.hub.Unlock()
	return r
}

// Probe waits for a message that fits sel and claims it, so that the caller can
// learn its length before receiving it and no other receive can take it. With a
// context that has ended, Probe returns a message only if one has arrived.
func (w *Worker) Probe(ctx context.Context, sel tagmatch.Selector) (Message, error) {
	w.hub.Lock()
	defer w.hub.Unlock()
	claim, status, err := w.hub.StartProbe(sel).Wait(ctx)
	return Message{Status: endpoint.Status(status), claim: claim}, err
}

// A Message has been claimed by Probe. It must be received, once: until then it
// holds memory here or keeps its send pending. An empty buffer discards it.
type Message struct {
	endpoint.Status
	claim peer.Claim
}

// Recv receives the message into buf.
func (m Message) Recv(ctx context.Context, buf []byte) (endpoint.Status, error) {
	return m.IRecvBuffer(mem.Of(buf)).Wait(ctx)
}

// IRecvBuffer starts to receive the message into any kind of buffer.
func (m Message) IRecvBuffer(buf mem.Buffer) endpoint.Request {
	return endpoint.Request(m.claim.IRecv(buf))
}
