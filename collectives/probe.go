package collectives

import (
	"context"
	"errors"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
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
		status, err := c.noMessage(from, tag)
		return Message{Source: status.Source, Tag: status.Tag}, err
	}
	sel, err := c.selector(from, tag)
	if err != nil {
		return Message{}, err
	}
	m, err := c.scopes.messages.Probe(ctx, sel)
	if err != nil {
		return Message{}, c.explain(err)
	}
	return c.message(m), nil
}

// TryProbe is a [Comm.Probe] that does not wait. It advances the communicator, and reports whether
// it has claimed a message.
func (c *Comm) TryProbe(from, tag int) (Message, bool, error) {
	if !c.canRecv(from, tag) {
		m, err := c.Probe(context.Background(), from, tag)
		return m, err == nil, err
	}
	sel, err := c.selector(from, tag)
	if err != nil {
		return Message{}, false, err
	}
	switch m, found, err := c.scopes.messages.TryProbe(sel); {
	case err != nil:
		return Message{}, false, c.explain(err)
	case found:
		return c.message(m), true, nil
	}
	return Message{}, false, nil
}

// noMessage returns the result of a probe whose rank is NoRank, or whose arguments are wrong.
func (c *Comm) noMessage(from, tag int) (Status, error) {
	return c.recv(context.Background(), mem.Buffer{}, from, tag)
}

// selector is setSelector for a probe.
func (c *Comm) selector(from, tag int) (tagmatch.Selector, error) {
	var receive worker.Receive
	if err := c.setSelector(&receive, from, tag); err != nil {
		return tagmatch.Selector{}, c.explain(err)
	}
	return receive.Selector, nil
}

func (c *Comm) message(m worker.Message) Message {
	return Message{Source: c.ranks[m.Source], Tag: int(m.Tag), Len: m.Len, comm: c, claimed: m}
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
