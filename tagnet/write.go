package tagnet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

var errWriteClosed = fmt.Errorf("CloseWrite has been called: %w", net.ErrClosed)

// A writer is the sending half of a connection.
type writer struct {
	open     context.Context // ends when no more can be written
	stop     context.CancelCauseFunc
	deadline deadline

	sync.Mutex   // held throughout a Write
	credit       int
	next         sequence
	sends        sendQueue
	dataEnded    bool
	signalsEnded bool  // the peer has sent its last signal
	refusal      error // why the peer refused the dial, if it did

	// The receive of a signal outlasts a deadline, so that none is ever dropped.
	signal     [2]byte
	nextSignal endpoint.Request
}

// Write implements [net.Conn].
func (c *Conn) Write(p []byte) (int, error) {
	c.out.Lock()
	n, err := c.write(p)
	c.out.Unlock()
	if err == nil {
		return n, nil
	}
	if c.closed.Load() {
		err = net.ErrClosed
	}
	return n, c.opError("write", err)
}

// write sends copies of p, so it waits only for credit and never cancels a send. After a
// cancellation it could not tell how many bytes were written.
func (c *Conn) write(p []byte) (written int, err error) {
	out := &c.out
	ctx := out.deadline.current.Load().ctx
	for ctx.Err() == nil {
		if written == len(p) {
			return written, nil
		}
		if out.credit <= overhead {
			if err := c.awaitSignal(ctx); err != nil {
				return written, err
			}
			continue
		}
		ch := newChunk(min(len(p)-written, maxChunk, out.credit-overhead))
		n := copy(ch.data, p[written:])
		out.credit -= n + overhead
		ch.request = c.host.send(c.endpoint, c.to(out.next.channel()), ch.data)
		out.next++
		out.sends.push(ch)
		for out.sends.first != nil && out.sends.first.request.Test() {
			if err := out.sends.collect(c.life); err != nil {
				out.stop(err)
				return written, err
			}
		}
		written += n
		if written == len(p) {
			return written, nil
		}
	}
	return written, context.Cause(ctx)
}

// awaitSignal takes the peer's next signal, of which a dialer's first is the answer.
// The caller holds the writer's lock, or has stopped the writer.
func (c *Conn) awaitSignal(ctx context.Context) error {
	out := &c.out
	if out.nextSignal == (endpoint.Request{}) {
		out.nextSignal = c.host.scope.IRecv(&worker.Receive{Selector: c.from(signalChannel), Buffer: mem.Of(out.signal[:])})
	}
	i, status, err := endpoint.WaitAny(ctx, out.nextSignal)
	if i >= 0 {
		out.nextSignal = endpoint.Request{}
	}
	switch {
	case errors.Is(err, endpoint.ErrTruncated):
		return c.abandon(fmt.Errorf("%w: a signal has %d bytes", endpoint.ErrProtocol, status.Len))
	case err != nil:
		return reason(ctx, err)
	}
	switch signal := out.signal[:status.Len]; {
	case !c.answered.Swap(true):
		return c.takeAnswer(signal)
	case bytes.Equal(signal, signalCredit) && out.credit+quantum <= window:
		out.credit += quantum
	case bytes.Equal(signal, signalEnd):
		out.signalsEnded = true
		out.stop(errPeerClosed)
	default:
		return c.abandon(fmt.Errorf("%w: the signal %q was not due", endpoint.ErrProtocol, signal))
	}
	return nil
}

// abandon ends a connection whose peer cannot be counted on to finish a close.
func (c *Conn) abandon(why error) error {
	c.release(why)
	return why
}

// CloseWrite ends this side's stream: the peer reads what was written, and then
// io.EOF. This side can still read.
func (c *Conn) CloseWrite() error {
	if c.closed.Load() {
		return c.opError("close", net.ErrClosed)
	}
	c.out.stop(errWriteClosed)
	c.out.Lock()
	defer c.out.Unlock()
	c.endData()
	return nil
}

func (c *Conn) endData() {
	if !c.out.dataEnded {
		c.out.dataEnded = true
		c.post(c.out.next.channel(), nil)
	}
}

// flush waits for the sends, after a Close. The endpoint's Close reports any that
// fail.
func (c *Conn) flush() {
	c.out.nextSignal.Cancel()
	for c.out.sends.first != nil {
		_ = c.out.sends.collect(c.life)
	}
}
