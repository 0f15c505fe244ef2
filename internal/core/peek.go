package core

import (
	"cmp"
	"context"

	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/tagmatch"
)

// peek returns the message that a receive would match now. If there is none, it returns the
// error with which that receive would fail, if any.
func (s *Scope) peek(sel tagmatch.Selector) (*message, error) {
	if s.refusal != nil || s.worker.closed {
		return nil, cmp.Or(s.refusal, ErrWorkerClosed)
	}
	ended := s.sourceEnded(sel) // first, since it may deliver messages
	if m, found := s.unexpected.Peek(sel); found {
		return m, nil
	}
	return nil, ended
}

// TryPeek describes the oldest unmatched message that fits sel, and leaves it in the queue. If
// there is none it polls once, which may release the lock, and looks again.
func (s *Scope) TryPeek(sel tagmatch.Selector) (status request.Status, found bool, err error) {
	m, err := s.peek(sel)
	if m == nil && err == nil {
		s.worker.Poll()
		m, err = s.peek(sel)
	}
	if m == nil {
		return request.Status{}, false, err
	}
	return m.status(), true, nil
}

// Peek is TryPeek that waits for the message. It releases the lock at times.
func (s *Scope) Peek(ctx context.Context, sel tagmatch.Selector) (request.Status, error) {
	switch m, err := s.peek(sel); {
	case err != nil:
		return request.Status{}, err
	case m != nil:
		return m.status(), nil
	}

	// As a watcher in the posted queue, it is cancelled, failed and listed like any probe.
	r := s.newReceive()
	r.probe = true
	s.posted.Watch(&r.entry, sel)
	if s.receiving.in == nil {
		s.worker.scopes.receiving.push(&s.receiving)
	}
	if s.unexpected.OnAdd == nil {
		s.unexpected.OnAdd = s.finishPeeks
	}
	r.Await(ctx)
	r.probe = false
	return r.Collect()
}

// finishPeeks completes the peeks that wait for a message which no receive has matched.
func (s *Scope) finishPeeks(m *message) {
	for _, r := range s.posted.MatchWatchers(m.session.peer, m.tag) {
		r.finish(m.status(), nil)
	}
}
