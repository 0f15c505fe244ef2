package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/link/heaplink"
)

// reportGrace is how long a Connect that has run out of time waits for its dial to report why
// no lane worked.
const reportGrace = 100 * time.Millisecond

// A dial is the goroutine that gets a session its link.
type dial struct {
	stop context.CancelCauseFunc
	// The core's lock guards these. A dial is stopped when no Connect waits for it,
	// unless Open has returned its endpoint.
	waiting int
	opened  bool
	stopped bool
}

// Connect returns the endpoint to the worker at an address, making it if there
// is none. It tries the lanes best first; if none works, the error gives the
// reason for each. A worker can connect to itself.
func (w *Worker) Connect(ctx context.Context, to Address) (*endpoint.Endpoint, error) {
	c, err := to.parse()
	if err != nil {
		return nil, err
	}
	return w.connect(ctx, target{addressInfo: c})
}

// Open is Connect without the wait. The endpoint takes sends at once and holds
// them until the connection is made. If it cannot be made, they fail, as do
// receives that name the peer, and the endpoint's context says why.
func (w *Worker) Open(to Address) (*endpoint.Endpoint, error) {
	info, err := to.parse()
	if err != nil {
		return nil, err
	}
	w.core.Lock()
	defer w.core.Unlock()
	c, d, err := w.open(target{addressInfo: info})
	if err != nil {
		return nil, err
	}
	if d != nil {
		d.opened = true
	}
	return c.Endpoint(), nil
}

// open returns the session with a target, and its dial if it has no link yet. The caller holds
// the core's lock.
func (w *Worker) open(to target) (*core.Session, *dial, error) {
	if w.core.Closing() {
		return nil, nil, core.ErrWorkerClosed
	}
	c := w.core.Session(to.id)
	if d := w.dials[c]; d != nil && d.stopped && c.Lane() == "" {
		c.Discard(context.Canceled)
	} else if c != nil {
		return c, d, nil
	}

	c = w.core.Open(to.id)
	if to.id == w.info.id {
		c.Attach(core.Attachment{Link: heaplink.Loop(), Lane: "self", Costs: heaplink.Costs(), Liveness: w.config.Liveness, Devices: w.lanes.forDevices() != nil})
		return c, nil, nil
	}
	ctx, stop := context.WithCancelCause(c.DialContext())
	d := &dial{stop: stop}
	w.dials[c] = d
	w.dialing.Go(func() {
		defer stop(nil)
		w.finishDial(c, d, w.tryLanes(ctx, to))
	})
	return c, d, nil
}

// finishDial ends a session that still has no link. It first waits for any link from the
// peer's own dial that is about to be attached.
func (w *Worker) finishDial(c *core.Session, d *dial, err error) {
	w.core.Lock()
	defer w.core.Unlock()
	if c.Lane() == "" {
		w.awaitClaim(c.Context(), c.Peer())
	}
	delete(w.dials, c)
	switch {
	case c.Lane() != "" || c.Context().Err() != nil:
	case d.stopped:
		c.Discard(err)
	default:
		c.Fail(err)
	}
}

func (w *Worker) connect(ctx context.Context, to target) (*endpoint.Endpoint, error) {
	for {
		w.core.Lock()
		c, d, err := w.open(to)
		if err != nil {
			w.core.Unlock()
			return nil, err
		}
		if d != nil {
			d.waiting++
		}
		closing := !c.Usable() && c.Context().Err() == nil
		w.core.Unlock()

		ready := c.Ready()
		if closing { // wait for the session to end, and then make another
			ready = nil
		}
		select {
		case <-ready:
		case <-c.Context().Done():
		case <-ctx.Done():
		}
		if err := w.endWait(ctx, c, d, closing); err != nil {
			return nil, fmt.Errorf("connecting: %w", err)
		}
		if !closing {
			return c.Endpoint(), nil
		}
	}
}

// endWait ends one caller's wait for c, and returns an error if c did not become usable.
func (w *Worker) endWait(ctx context.Context, c *core.Session, d *dial, closing bool) error {
	ready := false
	select {
	case <-c.Ready():
		ready = !closing
	default:
	}
	ended := c.Context().Err() != nil

	w.core.Lock()
	last := false
	if d != nil {
		d.waiting--
		last = d.waiting == 0 && !d.opened && !ended && c.Lane() == ""
		if last {
			d.stopped = true
			d.stop(fault.Ended(ctx))
		}
	}
	w.core.Unlock()

	switch {
	case ready || closing && ended:
		return nil //nolint:nilerr // if c is closing, the caller was waiting for it to end
	case ended:
		return context.Cause(c.Context())
	case last:
		select {
		case <-c.Context().Done():
			return fault.As(fault.Ended(ctx), context.Cause(c.Context()))
		case <-time.After(reportGrace):
		}
	}
	return &endpoint.PeerError{Peer: c.Peer(), Err: fmt.Errorf("it has not answered: %w", fault.Ended(ctx))}
}
