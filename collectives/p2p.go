package collectives

import (
	"context"
	"math"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/detach"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// Wildcards for a receive.
const (
	AnySource = math.MinInt32
	AnyTag    = math.MinInt32
)

// NoRank is a rank that is not there. A send to it or a receive from it finishes
// at once, which spares the ranks at the edge of a grid a special case.
const NoRank = -1

const maxTag = math.MaxInt32

// Send sends data to a rank, with a tag from 0 to 2^31-1. When it returns nil the
// message has left this process. It may wait for a matching receive.
func Send[T any](ctx context.Context, c *Comm, data []T, to, tag int) error {
	return c.send(ctx, mem.Of(data), to, tag)
}

func (c *Comm) send(ctx context.Context, data mem.Buffer, to, tag int) error {
	var send worker.Send
	send.To, send.Tag, send.Buffer, send.Immediate = c.connected(to, tag), uint64(tag), data, immediateOf(data)
	if send.To == nil || send.Immediate >= hashedID {
		if !c.canSend(to, tag) {
			_, err := c.ISend(data, to, tag).Wait(ctx)
			return err
		}
		if err := c.prepareSend(&send, to); err != nil {
			return c.explain(err)
		}
	}
	if _, ok := ctx.(*detach.Context); ok {
		if c.scopes.messages.TrySend(&send) {
			return nil
		}
		return &detach.Pending{Request: c.ISend(data, to, tag)}
	}
	if err := c.scopes.messages.Send(ctx, &send); err != nil {
		return c.explain(err)
	}
	return nil
}

// ISend starts a Send.
func (c *Comm) ISend(data mem.Buffer, to, tag int) Request { return c.startSend(data, to, tag, false) }

// ISendSync starts a synchronous send: one that completes only after a receive
// has matched it, however short the message.
func (c *Comm) ISendSync(data mem.Buffer, to, tag int) Request {
	return c.startSend(data, to, tag, true)
}

func (c *Comm) startSend(data mem.Buffer, to, tag int, sync bool) Request {
	var send worker.Send
	send.To, send.Tag, send.Buffer, send.Immediate = c.connected(to, tag), uint64(tag), data, immediateOf(data)
	send.Sync = sync
	if send.To == nil || send.Immediate >= hashedID {
		if !c.canSend(to, tag) {
			return c.notStarted(send.Buffer, "send to", to, tag, false)
		}
		if err := c.prepareSend(&send, to); err != nil {
			return Request{request: endpoint.Completed(err), comm: c}
		}
	}
	shape := shapeOf(send.Buffer, c.rank)
	return Request{request: c.scopes.messages.ISend(&send), comm: c, shape: shape}
}

// prepareSend connects to the rank that s is for, and tells it the name of a struct or array
// type that s holds. Each is done only once.
func (c *Comm) prepareSend(s *worker.Send, to int) (err error) {
	s.To, err = c.endpoint(to)
	if err == nil && s.Immediate >= hashedID {
		c.sendTypeName(s.Buffer, to, s.To)
	}
	return err
}

func (c *Comm) canSend(to, tag int) bool {
	return c != nil && uint(to) < uint(len(c.members)) && uint(tag) <= maxTag
}

func (c *Comm) canRecv(from, tag int) bool {
	return c != nil && (uint(from) < uint(len(c.members)) || from == AnySource) && (uint(tag) <= maxTag || tag == AnyTag)
}

// notStarted returns the request for a send or receive whose rank is NoRank, or
// whose arguments are wrong.
func (c *Comm) notStarted(buf mem.Buffer, verb string, rank, tag int, wildcards bool) Request {
	err := buf.Err()
	switch {
	case c == nil:
		err = errNoComm
	case rank == AnySource && !wildcards:
		err = fault.Newf(ErrInvalid, "cannot %s AnySource", verb)
	case rank != NoRank && rank != AnySource && uint(rank) >= uint(len(c.members)):
		err = fault.Newf(ErrInvalid, "cannot %s rank %d: it is out of range, for the communicator has ranks 0 to %d", verb, rank, len(c.members)-1)
	case uint(tag) > maxTag && (tag != AnyTag || !wildcards):
		err = fault.Newf(ErrInvalid, "cannot %s rank %d with tag %d: it is out of range, for tags run from 0 to %d", verb, rank, tag, maxTag)
	}
	return Request{request: endpoint.Completed(err), shape: shape{source: NoRank}}
}

// Recv receives into buf the oldest message from a rank with a tag. Either may be
// a wildcard. A message that is too long fills buf, and gives
// endpoint.ErrTruncated and its true count.
//
// A message whose elements have another underlying type than T is dropped: buf is left
// alone, the send succeeds, and the receive gives [ErrMismatch] with the source and tag.
// Bytes on either side match any type, and so does an empty message.
func Recv[T any](ctx context.Context, c *Comm, buf []T, from, tag int) (Status, error) {
	return c.recv(ctx, mem.Of(buf), from, tag)
}

func (c *Comm) recv(ctx context.Context, buf mem.Buffer, from, tag int) (Status, error) {
	var receive worker.Receive
	receive.Buffer, receive.Immediate = buf, buf.ElemID()
	if e := c.connected(from, tag); e != nil {
		receive.Selector = tagmatch.Tag(uint64(tag)).From(e.Peer())
	} else if !c.canRecv(from, tag) {
		return c.IRecv(buf, from, tag).Wait(ctx)
	} else if err := c.setSelector(&receive, from, tag); err != nil {
		return Status{}, c.explain(err)
	}
	r := Request{comm: c, shape: shapeOf(buf, from)}
	if _, ok := ctx.(*detach.Context); ok {
		if status, done := c.scopes.messages.TryRecv(&receive); done {
			return r.result(status, nil)
		}
		return Status{}, &detach.Pending{Request: c.IRecv(buf, from, tag)}
	}
	return r.result(c.scopes.messages.Recv(ctx, &receive))
}

// IRecv starts a Recv.
func (c *Comm) IRecv(buf mem.Buffer, from, tag int) Request {
	var receive worker.Receive
	receive.Buffer, receive.Immediate = buf, buf.ElemID()
	if e := c.connected(from, tag); e != nil {
		receive.Selector = tagmatch.Tag(uint64(tag)).From(e.Peer())
	} else if !c.canRecv(from, tag) {
		return c.notStarted(receive.Buffer, "receive from", from, tag, true)
	} else if err := c.setSelector(&receive, from, tag); err != nil {
		return Request{request: endpoint.Completed(err), comm: c}
	}
	shape := shapeOf(receive.Buffer, from)
	return Request{request: c.scopes.messages.IRecv(&receive), comm: c, shape: shape}
}

// connected returns the endpoint to a rank in the usual case: the rank and the tag are
// valid and are not wildcards, and the two ranks have connected. Otherwise it returns nil.
func (c *Comm) connected(rank, tag int) *endpoint.Endpoint {
	if c == nil || uint(rank) >= uint(len(c.endpoints)) || uint(tag) > maxTag {
		return nil
	}
	return c.endpoints[rank].Load()
}

// setSelector makes r select a valid rank and tag. It also connects to the
// source, so that its exit will be noticed.
func (c *Comm) setSelector(r *worker.Receive, from, tag int) error {
	r.Selector = tagmatch.Tag(uint64(tag))
	if tag == AnyTag {
		r.Selector = tagmatch.Any()
	}
	if from == AnySource {
		if !c.usesAnySource.Load() {
			c.watchSenders()
		}
		return nil
	}
	e, err := c.endpoint(from)
	if err == nil {
		r.Selector = r.Selector.From(e.Peer())
	}
	return err
}
