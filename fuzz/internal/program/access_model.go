package program

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
)

func (r *record) succeeded() bool { return !r.pending() && r.err == nil }
func (r *record) flushes() bool   { return r.Kind == Flush || r.Kind == CloseRemote }

// covers reports whether r is a flush that is sure to have begun after the write w.
func (r *record) covers(w *record) bool {
	return r.flushes() && w.writes() && w.access.remote == r.access.remote && w.started < r.started &&
		(w.closed == nil || !w.pending() && w.ended < r.started)
}

// durable reports whether a write or an addition must be in its region's memory.
func (r *record) durable() bool {
	return r.succeeded() && (r.Kind == FetchAdd || r.access.flushed || r.access.region.confirmed[r.At])
}

// checkAccess checks the result of an operation on a region. Its bytes were checked when it ended.
func (h *history) checkAccess(r *record) error {
	closing := r.access.region.closing
	switch {
	case r.Kind == CloseRegion:
		return errors.Join(r.err, r.access.region.checkFinal())
	case errors.Is(r.err, endpoint.ErrNoRegion) && closing.started < r.ended, h.explained(r, r.Peer):
		return nil
	case r.err != nil:
		return errNoCause
	case closing.ended < r.started && (r.Kind == Get || r.Kind == FetchAdd):
		return errors.New("its region had closed")
	case r.Kind == FetchAdd:
		return r.checkFetched()
	}
	for _, w := range h.records {
		failed := w.err != nil && w.cancelled == 0 && w.closed == nil
		if r.covers(w) && (failed && !w.access.refused || w.err == nil && closing.ended < w.started) {
			return fmt.Errorf("it does not report the loss of %v", w)
		}
	}
	return nil
}

// checkFetched checks that the additions to a counter have one order, in which r follows all
// that it must see.
func (r *record) checkFetched() error {
	g, fetched := r.access.region, r.access.fetched
	for _, o := range g.additions {
		seen := fetched&o.access.addend != 0
		switch {
		case seen && (o == r || o.started > r.ended):
			return fmt.Errorf("it saw %v too soon", o)
		case o != r && o.Kind == FetchAdd && o.err == nil && seen == (o.access.fetched&r.access.addend != 0):
			return fmt.Errorf("it came neither before nor after %v", o)
		}
	}
	return g.checkCounter(fetched, func(o *record) bool {
		return o.err == nil && o.ended < r.started && (o.Kind == FetchAdd || o.At == r.At)
	})
}
