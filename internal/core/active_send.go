package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/handle"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// An active message is a send in the worker's scope for those, with a header before its data or
// in its announcement. It has a queue of its own, because two more things can hold it back:
// the peer must have confirmed that it has the handler, and must have room in its window.

// activeOut is a session's state as the sender of active messages.
type activeOut struct {
	queued    list[send] // not begun, in order
	weight    int        // of those that have begun, less what the peer has dequeued
	handlers  []uint64   // a bit for each ID that the peer has a handler for
	lookingUp bool       // a Lookup is unanswered
	lookups   uint64     // how many have been sent
}

// An activeSend is what a send has if it is an active message.
type activeSend struct {
	handler  uint16
	header   []byte
	deadline time.Time // of its call, or zero
	call     *call     // nil for a notification
	lookups  uint64    // that the session had sent when it was started
}

func (e *activeSend) envelope() uint64 {
	var timeout time.Duration
	if !e.deadline.IsZero() {
		timeout = max(time.Until(e.deadline), 1)
	}
	return uint64(wire.EnvelopeOf(e.handler, len(e.header), timeout))
}

func (out *activeOut) knows(id uint16) bool {
	return int(id/64) < len(out.handlers) && out.handlers[id/64]>>(id%64)&1 != 0
}

func (l *locked) Notify(ctx context.Context, m handle.Active) error {
	if isInline(ctx) {
		return errInlineWait
	}
	sess := (*Session)(l)
	sess.worker.Lock()
	var err error
	if sess.primary == nil || sess.primary.Flusher != nil || !sess.sendActiveUnqueued(&m, 0, time.Time{}) {
		_, err = sess.await(ctx, &sess.startActive(&m, nil).Op)
	}
	sess.worker.Unlock()
	return err
}

func (l *locked) StartNotify(m handle.Active) request.Handle {
	l.worker.Lock()
	h := (*Session)(l).startActive(&m, nil).Handle()
	l.worker.Unlock()
	h.Reading(m.Data)
	return h
}

// sendActiveUnqueued gives the link a new active message as one frame, if nothing stands in the way.
func (sess *Session) sendActiveUnqueued(m *handle.Active, call uint64, deadline time.Time) bool {
	out := &sess.activeOut
	data, contiguous := m.Data.Bytes()
	size := len(m.Header) + len(data)
	weight := wire.Cost(size)
	if !contiguous || len(m.Header) > wire.MaxHeader || sess.out.refusal != nil || !out.queued.empty() || !out.knows(m.Handler) ||
		!sess.policy.Eager(size) || weight > wire.ActiveWindow-out.weight {
		return false
	}
	e := activeSend{handler: m.Handler, header: m.Header, deadline: deadline}
	if !sess.sendEager(wire.Header(wire.Active, 0, call, e.envelope()), sess.worker.join(m.Header, data)) {
		return false
	}
	out.weight += weight
	return true
}

// join returns header and then data, which are valid until the next call.
func (w *Worker) join(header, data []byte) []byte {
	if len(header) == 0 {
		return data
	}
	w.joined = append(append(w.joined[:0], header...), data...)
	return w.joined
}

// startActive begins an active message, which is a notification if c is nil. For a buffer on a
// device it releases the lock at times.
func (sess *Session) startActive(m *handle.Active, c *call) *send {
	w := sess.worker
	s := w.newSend()
	if len(m.Header) > wire.MaxHeader {
		s.Complete(request.Status{}, fmt.Errorf("a header of %d bytes is longer than the limit of %d; send the rest as data", len(m.Header), wire.MaxHeader))
		return s
	}
	e, number := activeSend{handler: m.Handler, call: c, lookups: sess.activeOut.lookups}, uint64(0)
	if c != nil {
		e.deadline, number = c.deadline, c.number
	}
	sent := sess.sendActiveUnqueued(m, number, e.deadline)
	if sent && c != nil {
		c.begun = true
	}
	if sent && !sess.held {
		s.Succeed(request.Status{Source: w.config.ID, Len: m.Data.Len()})
		return s
	}
	e.header = s.active.header[:0]
	e.header = append(e.header, m.Header...)
	s.active = e
	s.begin(w.scopes.active, sess, &Send{Tag: number, Buffer: m.Data}, sent)
	return s
}

func (s *send) isActive() bool { return s.scope.id == wire.ActiveScope }

// headerBytes returns the header of an active message, and nothing for any other send.
func (s *send) headerBytes() []byte {
	if !s.isActive() {
		return nil
	}
	return s.active.header
}

// noteBegun notes that the link has taken the first frame of a queued send.
func (s *send) noteBegun() {
	if !s.isActive() {
		return
	}
	s.session.activeOut.weight += s.weight()
	if c := s.active.call; c != nil {
		c.begun = true
	}
}

func (s *send) weight() int { return wire.Weight(len(s.active.header), s.buf.Len()) }

// sendActive begins queued active messages, in order.
func (sess *Session) sendActive() (o stepResult) {
	out := &sess.activeOut
	for s := out.queued.first(); s != nil; s = out.queued.first() {
		switch id := s.active.handler; {
		case out.knows(id):
		case out.lookingUp:
			return o
		case sess.emit(wire.Header(wire.Lookup, 0, uint64(id), 0), nil):
			out.lookingUp = true
			out.lookups++
			return progressed
		default:
			return o | linkFull
		}
		if s.weight() > wire.ActiveWindow-out.weight {
			return o
		}
		if begun := sess.beginQueued(s); begun != progressed {
			return o | begun
		}
		o = progressed
	}
	return o
}

func (sess *Session) onFound(h tl.Header) error {
	out, id := &sess.activeOut, uint16(h.W1)
	if !out.lookingUp || h.W1 != uint64(id) || h.W2 > 1 {
		return errors.New("it answers no lookup")
	}
	out.lookingUp = false
	sess.schedule()
	if h.W2 == 1 {
		out.handlers = append(out.handlers, make([]uint64, max(int(id/64)+1-len(out.handlers), 0))...)
		out.handlers[id/64] |= 1 << (id % 64)
		return nil
	}
	// A message that was started after the Lookup went needs another, since the peer may have the handler by now.
	for s := out.queued.first(); s != nil && s.active.handler == id && s.active.lookups < out.lookups; s = out.queued.first() {
		err := sess.errorf("%w with ID %d", endpoint.ErrNoHandler, id)
		if s.NobodyWaits() {
			s.lost(err)
		}
		s.finish(err)
	}
	return nil
}

func (sess *Session) onDequeued(weight int) error {
	out := &sess.activeOut
	if weight < 0 || weight > out.weight {
		return errors.New("that is more than was sent")
	}
	out.weight -= weight
	if !out.queued.empty() {
		sess.schedule()
	}
	return nil
}
