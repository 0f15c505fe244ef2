package tagnet

import (
	"context"
	"errors"
	"fmt"
	"net"
)

// backlog bounds the connections that wait for a listener's Accept.
const backlog = 4096

type listener struct {
	host    *Host
	addr    Addr
	waiting chan *Conn // sent to under the host's lock, while the listener is listed
	open    context.Context
	stop    context.CancelCauseFunc
}

// Listen returns a listener for a service, which is any name of 1 to 255 bytes.
// The connections that it accepts are each a [*Conn].
func (h *Host) Listen(service string) (net.Listener, error) {
	l := &listener{host: h, addr: Addr{h.peer, service}}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := errors.Join(checkService(service), h.err); err != nil {
		return nil, l.opError("listen", err)
	}
	if h.listeners[service] != nil {
		return nil, l.opError("listen", errors.New("the service has a listener already"))
	}
	l.waiting = make(chan *Conn, backlog)
	l.open, l.stop = context.WithCancelCause(context.Background())
	h.listeners[service] = l
	return l, nil
}

func checkService(service string) error {
	if service == "" || len(service) > maxService {
		return fmt.Errorf("the name of a service must have 1 to %d bytes, not %d", maxService, len(service))
	}
	return nil
}

// answer accepts or refuses a dial. A refusal is a connection that is closed at
// once, so that there is only one way to end.
func (h *Host) answer(id connID, service string) {
	ep, ok := h.worker.Endpoint(id.peer)
	h.mu.Lock()
	defer h.mu.Unlock()
	if !ok || h.conns[id] != nil {
		return
	}
	c := newConn(h, ep, id.bits, service)
	c.answered.Store(true)
	h.conns[id] = c
	switch l := h.listeners[service]; {
	case l == nil || h.err != nil:
		c.signal(signalNoListener)
	case len(l.waiting) == backlog:
		c.signal(signalBacklog)
	default:
		c.signal(signalAccepted)
		l.waiting <- c
		return
	}
	_ = c.Close() // a first Close cannot fail
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.waiting:
		return c, nil
	case <-l.open.Done():
		return nil, l.opError("accept", context.Cause(l.open))
	}
}

func (l *listener) Close() error {
	if !l.shut(net.ErrClosed) {
		return l.opError("close", net.ErrClosed)
	}
	return nil
}

// shut reports whether the listener was open.
func (l *listener) shut(why error) bool {
	h := l.host
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.open.Err() != nil {
		return false
	}
	delete(h.listeners, l.addr.Service)
	l.stop(why)
	for {
		select {
		case c := <-l.waiting:
			_ = c.Close() // the Host may have closed it
		default:
			return true
		}
	}
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: network, Addr: l.addr, Err: err}
}
