package tagnet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/tagwire/tagwire/endpoint"
)

// ErrRefused means that the peer has no listener for a service, that too many
// connections wait for it to accept them, or that it has another version of the format.
var ErrRefused = errors.New("connection refused")

// dialed numbers connections. It belongs to the process, so that a worker's next
// Host does not start again from the same one.
var dialed atomic.Uint32

// Dial connects to a service at the other end of one of the worker's endpoints.
// If the worker there has no Host yet, Dial waits for it to make one.
func (h *Host) Dial(ctx context.Context, ep *endpoint.Endpoint, service string) (*Conn, error) {
	if ep == nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("the endpoint is nil")}
	}
	c := newConn(h, ep, 0, service)
	c.out.Lock() // keeps hangUp from receiving the answer
	defer c.out.Unlock()
	if err := h.register(c); err != nil {
		c.release(err)
		return nil, c.opError("dial", err)
	}
	if err := c.awaitAnswer(ctx); err != nil {
		_ = c.Close() // the Host may have closed it
		return nil, c.opError("dial", err)
	}
	return c, nil
}

// register numbers and lists a new connection and tells the peer of it.
func (h *Host) register(c *Conn) error {
	if err := checkService(c.service); err != nil {
		return err
	}
	if c.life.Err() != nil {
		return context.Cause(c.life)
	}
	if own, _ := h.worker.Endpoint(c.id.peer); own != c.endpoint {
		return errors.New("the endpoint is not an open one of this Host's worker")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err != nil {
		return h.err
	}
	for taken := true; taken; taken = h.conns[c.id] != nil {
		c.id.bits = uint64(dialed.Add(1))
	}
	h.conns[c.id] = c
	c.post(controlChannel, append([]byte{version, controlOpen}, c.service...))
	return nil
}

func (c *Conn) awaitAnswer(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.in.open, func() { cancel(context.Cause(c.in.open)) })()

	err := c.awaitSignal(ctx)
	switch {
	case err == nil:
		return c.out.refusal
	case ctx.Err() != nil && c.in.open.Err() == nil:
		return noAnswerError{err}
	}
	return err
}

// A noAnswerError has a Timeout method because a [net.OpError] asks only its own cause.
type noAnswerError struct{ cause error }

func (e noAnswerError) Error() string {
	return "no answer, so the peer may have no Host: " + e.cause.Error()
}
func (e noAnswerError) Unwrap() error { return e.cause }
func (e noAnswerError) Timeout() bool { return errors.Is(e.cause, context.DeadlineExceeded) }

// takeAnswer fails only if the peer will not go on to close the connection properly.
func (c *Conn) takeAnswer(answer []byte) error {
	switch {
	case bytes.Equal(answer, signalAccepted):
	case bytes.Equal(answer, signalNoListener):
		c.out.refusal = fmt.Errorf("%w: nothing listens for the service", ErrRefused)
	case bytes.Equal(answer, signalBacklog):
		c.out.refusal = fmt.Errorf("%w: %d connections are waiting for Accept", ErrRefused, backlog)
	case len(answer) == len(signalVersion) && answer[0] == signalVersion[0]:
		return c.abandon(fmt.Errorf("%w: the peer has version %d of tagnet's format, and this build has version %d", ErrRefused, answer[1], version))
	default:
		return c.abandon(fmt.Errorf("%w: the answer was %q", endpoint.ErrProtocol, answer))
	}
	return nil
}
