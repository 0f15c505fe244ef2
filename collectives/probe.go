package collectives

import (
	"context"
	"errors"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// A Message has been claimed by [Comm.Probe]. It must be received, once: until then it holds
// memory here or keeps its send pending.
type Message struct {
	Source, Tag int
	Len         int // in bytes

	comm    *Comm
	claimed worker.Message
}

// Probe waits for the oldest message from a rank with a tag, either of which may be a wildcard.
// It claims that message, so that no other receive can take it. If ctx ends first, nothing is claimed.
func (c *Comm) Probe(ctx context.Context, from, tag int) (Message, error) {
	if !c.canRecv(from, tag) {
		status, err := c.recv(ctx, mem.Buffer{}, from, tag)
		return Message{Source: status.Source, Tag: status.Tag}, err
	}
	var receive worker.Receive
	if err := c.setSelector(&receive, from, tag); err != nil {
		return Message{}, c.explain(err)
	}
	m, err := c.scopes.messages.Probe(ctx, receive.Selector)
	if err != nil {
		return Message{}, c.explain(err)
	}
	return Message{Source: c.ranks[m.Source], Tag: int(m.Tag), Len: m.Len, comm: c, claimed: m}, nil
}

// IRecv starts to receive the message, under the rules of [Recv].
func (m Message) IRecv(buf mem.Buffer) Request {
	switch {
	case m.Source == NoRank:
		return Request{request: endpoint.Completed(buf.Err()), shape: shape{source: NoRank}}
	case m.comm == nil:
		return Request{request: endpoint.Completed(errors.New("the Message did not come from Probe"))}
	}
	request := m.claimed.IRecv(&worker.Receive{Buffer: buf, Immediate: buf.ElemID()})
	return Request{request: request, comm: m.comm, shape: shapeOf(buf, m.Source)}
}
