package tagnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

const network = "tagwire"

var errPeerClosed = fmt.Errorf("the other side has closed the connection: %w", endpoint.ErrPeerClosed)

// An Addr is a service on a worker.
type Addr struct {
	Peer    tagmatch.PeerID
	Service string
}

// Network returns "tagwire".
func (Addr) Network() string { return network }

// String has the form of a host and port.
func (a Addr) String() string { return net.JoinHostPort(a.Peer.String(), a.Service) }

// A connID tells a Host's connections apart.
type connID struct {
	peer tagmatch.PeerID
	bits uint64 // the side and number in the tags that the peer sends
}

// A Conn is a stream of bytes each way between two workers. It is a [net.Conn].
type Conn struct {
	host     *Host
	endpoint *endpoint.Endpoint
	id       connID
	service  string

	// life ends with the endpoint, or when a close has finished or been given up.
	life    context.Context
	release context.CancelCauseFunc

	answered atomic.Bool // the peer's Host knows of the connection
	closed   atomic.Bool
	hungUp   sync.Once

	in  reader
	out writer

	signals struct {
		sync.Mutex
		ended bool
	}
}

func newConn(h *Host, ep *endpoint.Endpoint, bits uint64, service string) *Conn {
	c := &Conn{host: h, endpoint: ep, id: connID{ep.Peer(), bits}, service: service}
	c.life, c.release = context.WithCancelCause(ep.Context())
	c.in.open, c.in.stop = context.WithCancelCause(c.life)
	c.in.deadline.init(c.in.open)
	c.out.open, c.out.stop = context.WithCancelCause(c.life)
	c.out.deadline.init(c.out.open)
	c.out.credit = window
	return c
}

// to returns the tag with which this side sends on a channel.
func (c *Conn) to(channel uint64) uint64 { return channel | (c.id.bits ^ fromDialer) }

// from returns the selector for the peer's messages on a channel.
func (c *Conn) from(channel uint64) tagmatch.Selector {
	return tagmatch.Tag(channel | c.id.bits).From(c.id.peer)
}

// send starts a send in the Host's scope.
func (h *Host) send(to *endpoint.Endpoint, tag uint64, message []byte) endpoint.Request {
	return h.scope.ISend(&worker.Send{To: to, Tag: tag, Buffer: mem.Of(message)})
}

// post starts a send and ignores its result, so message must never change. The send
// fails only if the endpoint does, which the connection control messages anyway.
func (h *Host) post(ep *endpoint.Endpoint, tag uint64, message []byte) {
	r := h.send(ep, tag, message)
	if r.Test() {
		_, _ = r.Wait(ep.Context()) // recycles the request
	}
}

func (c *Conn) post(channel uint64, message []byte) { c.host.post(c.endpoint, c.to(channel), message) }

func (c *Conn) signal(s []byte) {
	c.signals.Lock()
	defer c.signals.Unlock()
	if !c.signals.ended {
		c.signals.ended = s[0] == signalEnd[0]
		c.post(signalChannel, s)
	}
}

// Close ends both directions, and discards what has not been read. It does not
// wait for the delivery of what was written; [Host.Close] does.
func (c *Conn) Close() error {
	if c.closed.Swap(true) {
		return c.opError("close", net.ErrClosed)
	}
	c.in.stop(net.ErrClosed)
	c.out.stop(net.ErrClosed)
	c.in.deadline.set(time.Time{})
	c.out.deadline.set(time.Time{})
	go c.linger()
	return nil
}

// linger finishes a Close. It holds neither half's lock while it waits for the
// peer, so that a late Read or Write fails at once.
func (c *Conn) linger() {
	c.hungUp.Do(func() { // unless the peer closed first, and its Host may be gone
		if errors.Is(context.Cause(c.life), ErrRefused) {
			return // a peer of another version would never receive the closing messages
		}
		c.post(controlChannel, []byte{version, controlClose})
		c.hangUp()
	})
	c.discard()
	c.flush()
	c.release(net.ErrClosed)
	c.host.forget(c)
}

// hangUp ends what this side sends, and waits for the peer's last signal. It
// follows the first Close on either side.
func (c *Conn) hangUp() {
	c.out.stop(errPeerClosed)
	c.out.Lock()
	c.endData()
	c.out.Unlock() // later Writes find the writer stopped, and touch nothing
	c.signal(signalEnd)
	for !c.out.signalsEnded {
		if err := c.awaitSignal(c.life); err != nil {
			return
		}
	}
}

// LocalAddr returns an [Addr] that names this worker and the service.
func (c *Conn) LocalAddr() net.Addr { return Addr{c.host.peer, c.service} }

// RemoteAddr returns an [Addr] that names the other worker and the service.
func (c *Conn) RemoteAddr() net.Addr { return Addr{c.id.peer, c.service} }

// SetDeadline sets the deadlines for both reading and writing.
func (c *Conn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

// SetReadDeadline implements [net.Conn]. A Read that began with no deadline, and
// into whose buffer bytes are arriving, first finishes that piece.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.setDeadline(&c.in.deadline, t) }

// SetWriteDeadline implements [net.Conn]. A Write that times out returns exactly
// how many bytes it wrote, and the connection can go on from there.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.out.deadline, t) }

func (c *Conn) setDeadline(d *deadline, t time.Time) error {
	if c.closed.Load() {
		return c.opError("set", net.ErrClosed)
	}
	d.set(t)
	return nil
}

func (c *Conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: network, Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// reason returns the error of a wait on ctx, or the cause of ctx if that has ended.
func reason(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
