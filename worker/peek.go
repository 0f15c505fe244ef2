package worker

import (
	"context"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
)

// TryProbe is a [Worker.Probe] that does not wait. It advances the worker, and reports whether
// it has claimed a message. It fails where a receive would, as when the peer that sel names has gone.
func (w *Worker) TryProbe(sel tagmatch.Selector) (Message, bool, error) {
	return (&Scope{w.core, w.core.Plain()}).TryProbe(sel)
}

// Peek waits for a message that fits sel and that no posted receive has matched. It describes
// the message and leaves it, so the next receive with that source and tag gets it, unless its
// sender cancels it first. Where several goroutines receive, use [Worker.Probe].
func (w *Worker) Peek(ctx context.Context, sel tagmatch.Selector) (endpoint.Status, error) {
	return (&Scope{w.core, w.core.Plain()}).Peek(ctx, sel)
}

// TryPeek is to [Worker.Peek] what [Worker.TryProbe] is to Probe.
func (w *Worker) TryPeek(sel tagmatch.Selector) (endpoint.Status, bool, error) {
	return (&Scope{w.core, w.core.Plain()}).TryPeek(sel)
}

// TryProbe is [Worker.TryProbe] in this scope.
func (s *Scope) TryProbe(sel tagmatch.Selector) (Message, bool, error) {
	s.core.Lock()
	defer s.core.Unlock()
	if _, found, err := s.impl.TryPeek(sel); !found {
		return Message{}, false, err
	}
	claim, status, err := s.impl.StartProbe(sel).Wait(context.Background()) // the message is there
	return Message{Status: endpoint.Status(status), claim: claim}, err == nil, err
}

// Peek is [Worker.Peek] in this scope.
func (s *Scope) Peek(ctx context.Context, sel tagmatch.Selector) (endpoint.Status, error) {
	s.core.Lock()
	defer s.core.Unlock()
	status, err := s.impl.Peek(ctx, sel)
	return endpoint.Status(status), err
}

// TryPeek is [Worker.TryPeek] in this scope.
func (s *Scope) TryPeek(sel tagmatch.Selector) (endpoint.Status, bool, error) {
	s.core.Lock()
	defer s.core.Unlock()
	status, found, err := s.impl.TryPeek(sel)
	return endpoint.Status(status), found, err
}
