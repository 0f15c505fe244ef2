package worker

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/net/handshake"
)

// listen serves every listener.
func (w *Worker) listen() {
	if w.config.dialOnly {
		return
	}
	for _, l := range w.lanes.lanes {
		for _, instance := range []*lane{l, l.wide} {
			if instance != nil && instance.dialer != nil {
				instance.server = w.serve(instance.listener(w.config), w.helloOn(instance, ""), instance)
			}
		}
	}
	if w.lanes.tcp != nil {
		w.serveTCP()
	}
}

// serveTCP serves the TCP listener, for the lanes that make no connections of their own.
func (w *Worker) serveTCP() {
	overTCP := slices.DeleteFunc(slices.Clone(w.lanes.lanes), func(l *lane) bool { return l.open == nil || l.dialer != nil })
	w.serve(w.lanes.tcp, w.hello(""), overTCP...)
}

func (w *Worker) serve(listener net.Listener, own handshake.Hello, lanes ...*lane) *handshake.Server {
	answer := func(ctx context.Context, conn net.Conn, hello handshake.Hello) { w.answer(ctx, conn, hello, lanes) }
	server := handshake.Serve(listener, (*keyring)(w), own, w.config.logger, answer)
	w.listeners.servers = append(w.listeners.servers, server)
	return server
}

// closeServers returns when every connection that was accepted has been dealt with.
// Close has begun, so the listeners do not change afterwards.
func (w *Worker) closeServers() {
	w.listeners.Lock()
	defer w.listeners.Unlock()
	for _, s := range w.listeners.servers {
		s.Close()
	}
}

// answer takes over a connection that has passed the handshake on the listener of the given
// lanes.
func (w *Worker) answer(ctx context.Context, conn net.Conn, hello handshake.Hello, lanes []*lane) {
	ctx, cancel := w.withConnectTimeout(ctx)
	defer cancel()
	o := candidate{conn: conn, hello: hello, resuming: hello.Features&handshake.Resuming != 0}
	if i := slices.IndexFunc(lanes, func(l *lane) bool { return l.name == hello.Purpose }); i >= 0 {
		o.lane = lanes[i]
	}

	var err error
	switch {
	case o.resuming:
		err = w.wireUp(ctx, o)
	case hello.Purpose == lookupPurpose:
		err = w.answerLookup(ctx, conn)
	case hello.ID == 0 || o.peer() == w.info.id:
		conn.Close()
		err = errors.New("it gave no identity of its own")
	case hello.Purpose == railPurpose:
		err = w.answerRail(ctx, conn, o.peer(), lanes)
	default:
		err = w.wireUp(ctx, o)
	}
	if err != nil {
		w.config.logger.Debug("connection not taken", "peer", o.peer(), "purpose", hello.Purpose, "error", err)
	}
}

// Accept returns the next endpoint that a peer has made. Calling it is optional: peers
// connect, and their messages are received, whether or not it is called.
func (w *Worker) Accept(ctx context.Context) (*endpoint.Endpoint, error) {
	for {
		w.core.Lock()
		closing, c := w.core.Closing(), w.arrivals.next()
		w.core.Unlock()
		switch {
		case closing:
			return nil, core.ErrWorkerClosed
		case c != nil:
			return c.Endpoint(), nil
		case ctx.Err() != nil:
			return nil, fault.Newf(fault.Ended(ctx), "no peer connected: %v", fault.Ended(ctx))
		}
		select {
		case <-w.arrivals.added:
		case <-w.closing:
		case <-ctx.Done():
		}
	}
}

// minArrivalsToPrune is how many arrivals are kept before those that have ended are
// dropped, so that a worker that never calls Accept does not grow.
const minArrivalsToPrune = 1024

// arrivals holds the sessions that Accept has not returned yet.
type arrivals struct {
	sessions []*core.Session
	live     int // how many were left after the last pruning
	added    chan struct{}
}

func (a *arrivals) add(c *core.Session) {
	if len(a.sessions) >= minArrivalsToPrune+2*a.live {
		a.sessions = slices.DeleteFunc(a.sessions, func(c *core.Session) bool { return c.Context().Err() != nil })
		a.live = len(a.sessions)
	}
	a.sessions = append(a.sessions, c)
	a.signal()
}

func (a *arrivals) next() *core.Session {
	if len(a.sessions) == 0 {
		return nil
	}
	c := a.sessions[0]
	a.sessions[0], a.sessions = nil, a.sessions[1:]
	if len(a.sessions) > 0 {
		a.signal()
	}
	return c
}

func (a *arrivals) signal() {
	select {
	case a.added <- struct{}{}:
	default:
	}
}
