package collectives

import (
	"context"

	"github.com/tagwire/tagwire/endpoint"
)

// Peek waits for the oldest message from a rank with a tag, either of which may be a wildcard.
// It describes the message, with its Count in bytes, and leaves it. So the next receive with that
// source and tag gets it, unless its sender cancels it first. Where several goroutines receive,
// use [Comm.Probe].
func (c *Comm) Peek(ctx context.Context, from, tag int) (Status, error) {
	if !c.canRecv(from, tag) {
		return c.noMessage(from, tag)
	}
	sel, err := c.selector(from, tag)
	if err != nil {
		return Status{}, err
	}
	status, err := c.scopes.messages.Peek(ctx, sel)
	if err != nil {
		return Status{}, c.explain(err)
	}
	return c.statusInBytes(status), nil
}

// TryPeek is a [Comm.Peek] that does not wait. It advances the communicator, and reports whether
// there is a message.
func (c *Comm) TryPeek(from, tag int) (Status, bool, error) {
	if !c.canRecv(from, tag) {
		status, err := c.noMessage(from, tag)
		return status, err == nil, err
	}
	sel, err := c.selector(from, tag)
	if err != nil {
		return Status{}, false, err
	}
	switch status, found, err := c.scopes.messages.TryPeek(sel); {
	case err != nil:
		return Status{}, false, c.explain(err)
	case found:
		return c.statusInBytes(status), true, nil
	}
	return Status{}, false, nil
}

func (c *Comm) statusInBytes(s endpoint.Status) Status {
	return Status{Source: c.ranks[s.Source], Tag: int(s.Tag), Count: s.Len}
}
