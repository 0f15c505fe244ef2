package tagnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/worker"
)

// restartCheckInterval is how long a dial goes unanswered before a Dialer checks for a restart.
const restartCheckInterval = 500 * time.Millisecond

var errRestarted = errors.New("the server has restarted")

// A Dialer connects to one service, for libraries that take a dial function. It
// ignores the network and address that they pass. If the endpoint has ended,
// it makes another. If the server has restarted on the same port with the same
// secret, it connects to the new one (see [worker.Worker.Resolve]).
type Dialer struct {
	Host    *Host
	To      worker.Address
	Service string
}

// DialContext fits the field of that name in net/http's Transport.
func (d Dialer) DialContext(ctx context.Context, _, _ string) (net.Conn, error) {
	if d.Host == nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("the Dialer has no Host")}
	}
	for retried := false; ; retried = true {
		ep, err := d.Host.connect(ctx, d.To)
		if err != nil {
			return nil, &net.OpError{Op: "dial", Net: network, Addr: Addr{d.To.Peer(), d.Service}, Err: err}
		}
		c, err := d.dial(ctx, ep)
		if err == nil {
			return c, nil
		}
		// This dial may be the first to find out that the endpoint's server is gone.
		gone := errors.Is(err, errRestarted) || errors.Is(err, endpoint.ErrPeerFailed) || errors.Is(err, endpoint.ErrPeerClosed)
		if !gone || retried {
			return nil, err
		}
	}
}

// dial is [Host.Dial], but stops waiting if the server has restarted.
// On a lane such as quic, the endpoint would not fail until the liveness limit.
func (d Dialer) dial(ctx context.Context, ep *endpoint.Endpoint) (*Conn, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var checking sync.WaitGroup
	defer checking.Wait()
	defer cancel(nil)
	checking.Go(func() {
		for {
			select {
			case <-time.After(restartCheckInterval):
			case <-ctx.Done():
				return
			}
			next, err := d.Host.resolve(ctx, d.To)
			if err == nil && next.Peer() != ep.Peer() {
				cancel(errRestarted)
			}
		}
	})
	return d.Host.Dial(ctx, ep, d.Service)
}

// connect returns the endpoint to the worker at an address, or to the one that has
// taken its place.
func (h *Host) connect(ctx context.Context, to worker.Address) (*endpoint.Endpoint, error) {
	h.mu.Lock()
	latest := cmp.Or(h.restarted[to], to)
	h.mu.Unlock()
	ep, err := h.worker.Connect(ctx, latest)
	if err == nil || ctx.Err() != nil || workerClosed(err) || to == (worker.Address{}) {
		return ep, err
	}

	next, unresolved := h.resolve(ctx, to)
	switch {
	case unresolved != nil:
		return nil, fmt.Errorf("%w; %w", err, unresolved)
	case next.Peer() == latest.Peer():
		return nil, err
	}
	return h.worker.Connect(ctx, next)
}

// resolve finds the worker that is now in the place of an address, and remembers it.
func (h *Host) resolve(ctx context.Context, to worker.Address) (worker.Address, error) {
	next, err := h.worker.Resolve(ctx, to)
	if err == nil && next != to {
		h.mu.Lock()
		h.restarted[to] = next
		h.mu.Unlock()
	}
	return next, err
}
