package tagnet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// hosted holds the identities of the workers that have a Host. Two would take one
// another's control messages.
var hosted sync.Map

// A Host holds the listeners and connections of one worker. Every method may be
// called from any number of goroutines.
type Host struct {
	worker *worker.Worker
	scope  *worker.Scope
	peer   tagmatch.PeerID
	stop   context.CancelFunc // ends serve
	tasks  sync.WaitGroup     // serve, and what it starts

	mu        sync.Mutex
	err       error // why it takes no new listener or connection
	listeners map[string]*listener
	conns     map[connID]*Conn                  // until they have finished closing
	restarted map[worker.Address]worker.Address // by a Dialer's To: the worker that has taken its place

	closing  sync.Once
	closeErr error
}

// NewHost makes the Host of a worker, which may have one at a time. It must be
// closed, before the worker is.
func NewHost(w *worker.Worker) (*Host, error) {
	if w == nil {
		return nil, errors.New("a Host needs a worker, and this one is nil")
	}
	h := &Host{worker: w, scope: w.Scope(scopeID), peer: w.Address().Peer(), listeners: map[string]*listener{}, conns: map[connID]*Conn{},
		restarted: map[worker.Address]worker.Address{}}
	_, taken := hosted.LoadOrStore(h.peer, h)
	if taken {
		return nil, fmt.Errorf("worker %v has a Host already: share that one", h.peer)
	}
	ctx, stop := context.WithCancel(context.Background())
	h.stop = stop
	h.tasks.Go(func() { h.serve(ctx) })
	return h, nil
}

// serve acts on control messages until the Host or the worker closes.
func (h *Host) serve(ctx context.Context) {
	buf := make([]byte, 2+maxService)
	for {
		status, err := h.scope.Recv(ctx, &worker.Receive{Selector: tagmatch.Masked(controlChannel, channelMask), Buffer: mem.Of(buf)})
		id := connID{status.Source, status.Tag &^ channelMask}
		switch {
		case err != nil && ctx.Err() != nil:
			return
		case err != nil && workerClosed(err):
			h.shut(err)
			return
		case err == nil || errors.Is(err, endpoint.ErrTruncated): // any other error concerns only one peer
			h.control(id, buf[:min(status.Len, len(buf))], err == nil)
		}
	}
}

// control acts on a control message, or drops it if it is malformed. whole is false if body
// was truncated, which is valid only for another version of the format.
func (h *Host) control(id connID, body []byte, whole bool) {
	if len(body) < 2 || id.bits&countMask != 0 {
		return
	}
	opens := body[1] == controlOpen && id.bits&fromDialer != 0
	switch {
	case body[0] != version:
		if ep, ok := h.worker.Endpoint(id.peer); ok && opens {
			h.post(ep, signalChannel|id.bits&^fromDialer, signalVersion)
		}
	case opens && whole:
		h.answer(id, string(body[2:]))
	case body[1] == controlClose && len(body) == 2:
		h.mu.Lock()
		defer h.mu.Unlock()
		if c := h.conns[id]; c != nil {
			h.tasks.Go(func() { c.hungUp.Do(c.hangUp) })
		}
	}
}

func workerClosed(err error) bool {
	_, ofOnePeer := errors.AsType[*endpoint.PeerError](err)
	return !ofOnePeer && errors.Is(err, endpoint.ErrClosed)
}

func (h *Host) forget(c *Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.conns, c.id)
}

// shut closes the listeners and makes the Host refuse new connections. It returns the
// existing connections.
func (h *Host) shut(why error) []*Conn {
	h.mu.Lock()
	h.err = why
	listeners := slices.Collect(maps.Values(h.listeners))
	conns := slices.Collect(maps.Values(h.conns))
	h.mu.Unlock()
	for _, l := range listeners {
		l.shut(why)
	}
	return conns
}

// Close closes every listener and connection, and waits until each peer has read
// or holds what was written to it. If ctx ends first, it aborts the endpoints to
// the peers that it was waiting for, so that none takes a stream that was cut short
// for a whole one, and the error names the first few. What was lost because an endpoint
// failed is reported by the worker's Close. Later calls return the same result.
func (h *Host) Close(ctx context.Context) error {
	h.closing.Do(func() {
		conns := h.shut(fmt.Errorf("the Host has been closed: %w", net.ErrClosed))
		for _, c := range conns {
			_ = c.Close() // it may have been closed already
			if !c.answered.Load() {
				c.release(net.ErrClosed)
			}
		}
		var errs []error
		for _, c := range conns {
			select {
			case <-c.life.Done():
			case <-ctx.Done():
			}
			if c.life.Err() == nil {
				c.endpoint.Abort()
				errs = append(errs, c.opError("close",
					fmt.Errorf("the other side has not read what was written, or has not answered: %w", fault.Ended(ctx))))
			}
		}
		h.closeErr = fault.Join(errs...)
		h.stop()
		h.tasks.Wait()
		hosted.Delete(h.peer)
	})
	return h.closeErr
}
