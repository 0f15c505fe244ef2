package collectives

import (
	"context"
	"fmt"
	"math"

	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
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
	bytes, valid := data.Bytes()
	if !valid || !c.canSend(to, tag) {
		_, err := c.ISend(data, to, tag).Wait(ctx)
		return err
	}
	c.hub.Lock()
	err := c.refusal
	if err == nil {
		conn, tag, stamp := c.conn(to), c.base|uint64(tag), stampOf(data)
		if stamp.Low >= hashedID {
			c.nameType(data, to)
		}
		if !conn.SendNow(bytes, tag, stamp) {
			err = conn.SendAndWait(ctx, bytes, tag, stamp)
		}
	}
	c.hub.Unlock()
	if err != nil {
		return c.explain(err)
	}
	return nil
}

// ISend starts a Send.
func (c *Comm) ISend(data mem.Buffer, to, tag int) Request {
	bytes, valid := data.Bytes()
	if !valid || !c.canSend(to, tag) {
		return c.startSend(data, to, tag, false)
	}
	var handle request.Handle
	c.hub.Lock()
	if c.refusal != nil {
		handle = request.Settled(c.refusal)
	} else {
		conn, tag, stamp := c.conn(to), c.base|uint64(tag), stampOf(data)
		if stamp.Low >= hashedID {
			c.nameType(data, to)
		}
		if conn.SendNow(bytes, tag, stamp) {
			handle = c.hub.Sent(tag, len(bytes))
		} else {
			handle = conn.StartPlain(data, tag, stamp)
		}
	}
	c.hub.Unlock()
	return Request{handle: handle, comm: c, shape: shapeOf(data, c.rank)}
}

// ISendSync starts a synchronous send: one that completes only after a receive
// has matched it, however short the message.
func (c *Comm) ISendSync(data mem.Buffer, to, tag int) Request {
	return c.startSend(data, to, tag, true)
}

func (c *Comm) startSend(data mem.Buffer, to, tag int, sync bool) Request {
	if !c.canSend(to, tag) {
		return c.notStarted(data, "send to", to, tag, false)
	}
	r := Request{comm: c, shape: shapeOf(data, c.rank)}
	c.hub.Lock()
	if c.refusal != nil {
		r.handle = request.Settled(c.refusal)
	} else {
		stamp := stampOf(data)
		if stamp.Low >= hashedID {
			c.nameType(data, to)
		}
		r.handle = c.conn(to).StartSend(data, peer.Envelope{Tag: c.base | uint64(tag), Stamp: stamp, Sync: sync}).Handle()
	}
	c.hub.Unlock()
	return r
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
		err = fmt.Errorf("cannot %s AnySource", verb)
	case rank != NoRank && rank != AnySource && uint(rank) >= uint(len(c.members)):
		err = fmt.Errorf("cannot %s rank %d: it is out of range, for the communicator has ranks 0 to %d", verb, rank, len(c.members)-1)
	case uint(tag) > maxTag && (tag != AnyTag || !wildcards):
		err = fmt.Errorf("cannot %s rank %d with tag %d: it is out of range, for tags run from 0 to %d", verb, rank, tag, maxTag)
	}
	return Request{handle: request.Settled(err), shape: shape{source: NoRank}}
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
	if !c.canRecv(from, tag) {
		return c.IRecv(buf, from, tag).Wait(ctx)
	}
	r := Request{comm: c, shape: shapeOf(buf, from)}
	c.hub.Lock()
	if err := c.refusal; err != nil {
		c.hub.Unlock()
		return Status{}, c.reportCause(err)
	}
	if room, valid := buf.Bytes(); valid {
		if status, ok := c.hub.RecvNow(room, buf.ElemID(), c.selector(from, tag)); ok {
			c.hub.Unlock()
			return r.result(status, nil)
		}
	}
	op := c.startRecv(buf, from, tag)
	op.Await(ctx)
	status, err := op.Collect()
	c.hub.Unlock()
	return r.result(status, err)
}

// IRecv starts a Recv.
func (c *Comm) IRecv(buf mem.Buffer, from, tag int) Request {
	if !c.canRecv(from, tag) {
		return c.notStarted(buf, "receive from", from, tag, true)
	}
	r := Request{comm: c, shape: shapeOf(buf, from)}
	c.hub.Lock()
	switch {
	case c.refusal != nil:
		r.handle = request.Settled(c.refusal)
	case from != AnySource && c.left == nil: // all that startRecv would do
		r.handle = c.hub.StartRecv(buf, c.withTag(tag).From(c.conn(from).Peer())).Handle()
	default:
		r.handle = c.startRecv(buf, from, tag).Handle()
	}
	c.hub.Unlock()
	return r
}

// startRecv also connects to the source, so that its end will be noticed.
func (c *Comm) startRecv(buf mem.Buffer, from, tag int) *request.Op {
	if from != AnySource {
		op := c.hub.StartRecv(buf, c.withTag(tag).From(c.conn(from).Peer()))
		if c.left != nil {
			c.postedNamed(from)
		}
		return op
	}
	op := c.hub.StartRecv(buf, c.withTag(tag))
	c.postedAnySource()
	return op
}

func (c *Comm) selector(from, tag int) tagmatch.Selector {
	if from == AnySource {
		return c.withTag(tag)
	}
	return c.withTag(tag).From(c.conn(from).Peer())
}

func (c *Comm) withTag(tag int) tagmatch.Selector {
	if tag == AnyTag {
		return tagmatch.Masked(c.base, userMask)
	}
	return tagmatch.Tag(c.base | uint64(tag))
}
