package program

import (
	"context"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
)

// owed reports whether s is a send that nothing has taken, and that a receive is sure
// to get unless the send fails first.
func (h *history) owed(s *record) bool {
	return s.sends() && s.match == nil && s.err == nil && !h.leaving[s.Peer] && !h.aborted[s.Peer][s.At] &&
		(!h.broken(s.At, s.Peer) || h.confirmed[s.At][s.Peer])
}

// mustEnd reports whether r, or a receive that competes with it, must end without any further
// operation.
func (h *history) mustEnd(r *record) bool {
	switch {
	case !r.pending():
		return false
	case r.cancelled != 0 || r.match != nil:
		return true
	case r.Kind == CloseWorker:
		return false
	case r.access != nil || r.handling != nil && h.mustBeHandled(r):
		return true
	case !r.AnySource && (h.broken(r.At, r.Peer) || h.confirmed.either(r.At, r.Peer)):
		return true
	}
	return r.receives() && h.any(func(s *record) bool { return r.fits(s) && h.owed(s) })
}

// check returns the first rule that a finished history breaks.
func (h *history) check() error {
	for _, r := range h.records {
		var err error
		switch {
		case errors.Is(r.err, endpoint.ErrProtocol):
			err = errors.New("a worker broke the protocol")
		case r.sends():
			err = h.checkSend(r)
		case r.receives():
			err = errors.Join(h.checkReceive(r), h.checkOrder(r))
		case r.handling != nil:
			err = errors.Join(h.checkActiveResult(r), h.checkHandling(r))
		case r.access != nil:
			err = h.checkAccess(r)
		default:
			err = h.checkClose(r)
		}
		if err != nil {
			return fmt.Errorf("%v: %w", r, err)
		}
	}
	return nil
}

var errNoCause = errors.New("nothing that happened explains that result")

// explained reports whether r was cancelled, or its connection to peer ended, in the
// way that its error says.
func (h *history) explained(r *record, peer int) bool {
	is := func(kind error) bool { return errors.Is(r.err, kind) }
	return is(context.Canceled) && r.cancelled != 0 ||
		is(endpoint.ErrClosed) && h.closed[r.At][peer] ||
		is(endpoint.ErrPeerClosed) && h.closed[peer][r.At] ||
		is(endpoint.ErrAborted) && (h.aborted.either(r.At, peer) || h.mayAbort.either(r.At, peer)) ||
		is(endpoint.ErrPeerFailed) && (h.aborted[peer][r.At] || h.mayAbort[peer][r.At] || h.cut(r.At, peer))
}

func (h *history) checkSend(s *record) error {
	switch {
	case s.err != nil && !h.explained(s, s.Peer):
		return errNoCause
	case s.err == nil && s.Kind == SyncSend && (s.match == nil || s.match.started > s.ended):
		return errors.New("it completed before a receive had matched it")
	}
	return nil
}

func (h *history) checkReceive(r *record) error {
	s, truncated := r.match, errors.Is(r.err, endpoint.ErrTruncated)
	switch {
	case s == nil && r.filled():
		return errors.New("it succeeded without a message")
	case s == nil && r.AnySource:
		if r.cancelled != 0 && errors.Is(r.err, context.Canceled) || h.leaving[r.At] && errors.Is(r.err, endpoint.ErrClosed) {
			return nil
		}
		return errors.New("a receive from any source must stay posted")
	case s == nil:
		if !h.explained(r, r.Peer) {
			return errNoCause
		}
	case !r.fits(s):
		return fmt.Errorf("it does not fit %v", s)
	case r.filled():
		if truncated != (s.Size > r.Size) {
			return fmt.Errorf("the message has %d bytes", s.Size)
		}
	case !h.explained(r, s.At) && (s.cancelled == 0 || s.err == nil || !errors.Is(r.err, endpoint.ErrAborted)):
		return errNoCause
	}
	return nil
}

// checkOrder checks that neither the receive r nor its message overtook another.
func (h *history) checkOrder(r *record) error {
	s := r.match
	if s == nil {
		return nil
	}
	for _, o := range h.records {
		switch {
		case o.started < s.started && o.At == s.At && r.fits(o):
			if o.match == nil && o.err == nil || o.match != nil && o.match.started > r.started {
				return fmt.Errorf("its message overtook %v", o)
			}
		case o.started < r.started && o.fits(s) && o.match == nil:
			if !errors.Is(o.err, context.Canceled) || o.cancelled > r.ended {
				return fmt.Errorf("it overtook %v", o)
			}
		}
	}
	return nil
}

// checkClose requires a reason for a close that fails. That a successful close loses no
// message is checked through owed.
func (h *history) checkClose(c *record) error {
	lost := func(s *record) bool {
		closes := func(at, peer int) bool { return at == c.At && (c.Kind == CloseWorker || peer == c.Peer) }
		if s.Kind == Call && closes(s.Peer, s.At) { // its reply
			return h.broken(s.At, s.Peer)
		}
		return (s.sends() || s.handling != nil || s.writes()) && closes(s.At, s.Peer) &&
			(h.broken(s.At, s.Peer) || errors.Is(s.err, endpoint.ErrPeerClosed) || s.Kind == Notify && errors.Is(s.err, endpoint.ErrNoHandler))
	}
	if c.err != nil && !h.any(lost) {
		return errNoCause
	}
	return nil
}
