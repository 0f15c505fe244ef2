package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

// A Scope is a space of tags of one's own, for a library that shares a worker with others.
// A message that is sent in a scope matches only receives in the peer's scope with the same
// ID, so even a wildcard receive elsewhere never takes it. A scope's operations can be
// cancelled, and its messages discarded, all together.
type Scope struct {
	core *core.Worker
	impl *core.Scope
}

// Scope returns the worker's scope with an ID, from 0 to 2^56-1. Messages that came for it
// earlier have been kept. The methods of workers and endpoints use scope 0.
func (w *Worker) Scope(id uint64) *Scope {
	w.core.Lock()
	defer w.core.Unlock()
	return &Scope{w.core, w.core.Scope(id)}
}

// ID returns the scope's ID.
func (s *Scope) ID() uint64 { return s.impl.ID() }

// A Send describes a send. The methods that take one do not keep it.
type Send struct {
	To     *endpoint.Endpoint // of the scope's worker
	Tag    uint64
	Buffer mem.Buffer
	// Immediate travels beside the data and takes no part in matching. The receiver
	// finds it in the status.
	Immediate uint64
	// Sync keeps the send pending until a receive has matched it.
	Sync bool
}

var errForeignEndpoint = errors.New("the endpoint of a send is nil, or belongs to another worker")

// connOf returns the connection that m goes to, or nil if this worker has no such one.
func (s *Scope) connOf(m *Send) *core.Session {
	if c := core.SessionOf(m.To); c != nil && c.Worker() == s.core {
		return c
	}
	return nil
}

func (m *Send) envelope() core.Envelope {
	return core.Envelope{Tag: m.Tag, Immediate: m.Immediate, Sync: m.Sync}
}

// Send sends a message. When it returns nil, the message has left this process.
func (s *Scope) Send(ctx context.Context, m *Send) error {
	c := s.connOf(m)
	if c == nil {
		return errForeignEndpoint
	}
	s.core.Lock()
	err := s.impl.Send(ctx, c, m.Buffer, m.envelope())
	s.core.Unlock()
	return err
}

// ISend starts a Send. It never blocks.
func (s *Scope) ISend(m *Send) endpoint.Request {
	c := s.connOf(m)
	if c == nil {
		return endpoint.Completed(errForeignEndpoint)
	}
	s.core.Lock()
	r := core.Request(s.impl.StartSend(c, m.Buffer, m.envelope()).Handle())
	s.core.Unlock()
	return r
}

// TrySend completes a send at once, with no request, or does nothing and reports false.
// It succeeds for a short message on a lane that holds nothing back.
func (s *Scope) TrySend(m *Send) bool {
	c := s.connOf(m)
	if c == nil {
		return false
	}
	s.core.Lock()
	sent := s.impl.TrySend(c, m.Buffer, m.envelope())
	s.core.Unlock()
	return sent
}

// A Receive describes a receive. The methods that take one do not keep it.
type Receive struct {
	Selector tagmatch.Selector
	Buffer   mem.Buffer

	// Immediate, unless it is 0, is the immediate data that the message must have. One that
	// has another, other than 0, is dropped: its send succeeds, none of its bytes are taken
	// in, and the receive fails with an [endpoint.ImmediateError].
	Immediate uint64

	// Consume, if set, takes the place of Buffer. It is given up to Len bytes of the message
	// where they lie, which spares a reduction a copy. They come in parts and in any order,
	// cut at multiples of 8 bytes, and are valid only during the call. Consume runs while
	// the worker is locked, so it must be quick and must not use the worker.
	Consume func(offset int, data []byte)
	Len     int

	// Whole is a hint: if Buffer is part of a longer one that is being filled, the length
	// of that. A very long one is filled without going through the cache.
	Whole int
}

// Recv receives a message, as [Worker.Recv] does.
func (s *Scope) Recv(ctx context.Context, r *Receive) (endpoint.Status, error) {
	s.core.Lock()
	status, err := s.impl.Recv(ctx, (*core.Receive)(r))
	s.core.Unlock()
	return endpoint.Status(status), err
}

// IRecv starts a Recv. It never blocks.
func (s *Scope) IRecv(r *Receive) endpoint.Request {
	s.core.Lock()
	req := core.Request(s.impl.StartRecv((*core.Receive)(r)).Handle())
	s.core.Unlock()
	return req
}

// TryRecv completes a receive with no request, or does nothing and reports false. It watches
// a busy peer in shared memory for about 2 µs, so it suits a caller that would wait next.
// False does not mean that no message has come.
func (s *Scope) TryRecv(r *Receive) (endpoint.Status, bool) {
	s.core.Lock()
	status, ok := s.impl.TryRecv((*core.Receive)(r))
	s.core.Unlock()
	return endpoint.Status(status), ok
}

// Probe is [Worker.Probe] in this scope.
func (s *Scope) Probe(ctx context.Context, sel tagmatch.Selector) (Message, error) {
	s.core.Lock()
	defer s.core.Unlock()
	claim, status, err := s.impl.StartProbe(sel).Wait(ctx)
	return Message{Status: endpoint.Status(status), claim: claim}, err
}

// EndSource says that nothing more is expected from a peer in this scope. Receives that name
// it, posted now or later, fail with cause unless a message that has come fits them. With the
// zero peer it does the same for receives that take any source.
func (s *Scope) EndSource(source tagmatch.PeerID, cause error) {
	s.core.Lock()
	defer s.core.Unlock()
	s.impl.EndSource(source, orCancelled(cause))
}

// Cancel cancels the scope's pending sends and receives, and makes later ones fail with cause.
func (s *Scope) Cancel(cause error) {
	s.core.Lock()
	defer s.core.Unlock()
	s.impl.Cancel(orCancelled(cause))
}

// Discard ends the scope for good. Unmatched receives and later operations fail with cause.
// Unmatched messages are dropped, now and whenever they come, and a send that was waiting
// for one to match fails with [endpoint.ErrPeerClosed]. What is under way goes on.
func (s *Scope) Discard(cause error) {
	s.core.Lock()
	defer s.core.Unlock()
	s.impl.Discard(orCancelled(cause))
}

func orCancelled(cause error) error {
	if cause == nil {
		return context.Canceled
	}
	return cause
}

// Flush waits for the sends that are pending in the scope, without collecting their results.
// It returns the error of the scope's first send that failed other than by being cancelled.
// Except in scope 0, no Close reports that error.
func (s *Scope) Flush(ctx context.Context) error {
	s.core.Lock()
	sends := s.impl.Sends()
	s.core.Unlock()
	for _, send := range sends {
		if !awaitDone(ctx, send) {
			return fmt.Errorf("a send is still waiting for its receive: %w", fault.Ended(ctx))
		}
	}
	s.core.Lock()
	defer s.core.Unlock()
	return s.impl.Loss()
}

func awaitDone(ctx context.Context, h request.Handle) bool {
	select {
	case <-h.Done():
		return true
	case <-ctx.Done():
		return h.Test()
	}
}
