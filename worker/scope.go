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

// A Scope is a separate space of tags, for a library that shares a worker with others.
// A message that is sent in a scope matches only receives in the peer's scope with the same
// ID, so even a wildcard receive elsewhere never takes it. A scope's operations can be
// cancelled, and its messages discarded, all together.
type Scope struct {
	core *core.Worker
	impl *core.Scope
}

// MaxScope is the highest ID of a scope.
const MaxScope uint64 = 1<<56 - 1

// Scope returns the worker's scope with an ID, and opens it on first use. Messages that came
// for it earlier have been kept. Every operation fails if id is above [MaxScope].
//
// Libraries that share a worker must choose different IDs. The methods of workers and
// endpoints use scope 0, and package tagnet uses MaxScope.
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

var (
	errNilSend         = errors.New("the Send is nil")
	errNilReceive      = errors.New("the Receive is nil")
	errNilEndpoint     = errors.New("the endpoint is nil")
	errForeignEndpoint = errors.New("the endpoint is not from this scope's worker, and may belong to another worker")
)

// sessionOf returns the session that m goes to, or nil if [Send.invalid] has an error for it.
func (s *Scope) sessionOf(m *Send) *core.Session {
	if m == nil {
		return nil
	}
	if c := core.SessionOf(m.To); c != nil && c.Worker() == s.core {
		return c
	}
	return nil
}

// invalid says why a send has no session.
func (m *Send) invalid() error {
	switch {
	case m == nil:
		return errNilSend
	case m.To == nil:
		return errNilEndpoint
	}
	return errForeignEndpoint
}

// failed returns a request that has failed. Unlike one from [endpoint.Completed] it belongs
// to the worker, so its callback takes its turn with the others.
func (s *Scope) failed(err error) endpoint.Request {
	op := s.StartOperation(nil)
	op.Complete(err)
	return op.Request()
}

// Send sends a message. When it returns nil, the message has left this process.
func (s *Scope) Send(ctx context.Context, m *Send) error {
	c := s.sessionOf(m)
	if c == nil {
		return m.invalid()
	}
	s.core.Lock()
	var err error
	if !s.impl.TrySend(c, (*core.Send)(m)) {
		err = s.impl.SendAndWait(ctx, c, (*core.Send)(m))
	}
	s.core.Unlock()
	return err
}

// ISend starts a Send. It never blocks.
func (s *Scope) ISend(m *Send) endpoint.Request {
	c := s.sessionOf(m)
	if c == nil {
		return s.failed(m.invalid())
	}
	s.core.Lock()
	h := s.impl.StartSend(c, (*core.Send)(m)).Handle()
	s.core.Unlock()
	h.Reading(m.Buffer)
	return core.Request(h)
}

// TrySend completes a send at once, with no request, or does nothing and reports false.
// It succeeds for an eager message that the lane can take now. After false, call Send or
// ISend, which also report any error.
func (s *Scope) TrySend(m *Send) bool {
	c := s.sessionOf(m)
	if c == nil {
		return false
	}
	s.core.Lock()
	sent := s.impl.TrySend(c, (*core.Send)(m))
	s.core.Unlock()
	return sent
}

// A Receive describes a receive. The methods that take one do not keep it.
type Receive struct {
	Selector tagmatch.Selector
	Buffer   mem.Buffer

	// Immediate is checked against the immediate data of the message that matches, unless
	// either is 0. If they differ, the receive takes in no bytes and fails with an
	// [endpoint.ImmediateError]. The message is dropped, and its send succeeds.
	Immediate uint64

	// Consume, if set, takes the place of Buffer. It is given the message in the lane's own
	// memory, which saves a reduction a copy. The parts come in any order, start at multiples
	// of 8 bytes, and are valid only during the call. Consume runs while the worker is
	// locked, so it must be quick and must not use the worker.
	Consume func(offset int, data []byte)
	// Len is the most bytes that Consume is given. A longer message is truncated.
	Len int

	// Whole is an optional hint for a Buffer that is one part of a larger result: the
	// result's length in bytes. If that is very large, the copy bypasses the CPU's cache.
	Whole int
}

// Recv receives a message, as [Worker.Recv] does.
func (s *Scope) Recv(ctx context.Context, r *Receive) (endpoint.Status, error) {
	if r == nil {
		return endpoint.Status{}, errNilReceive
	}
	s.core.Lock()
	status, ok := s.impl.TryRecv((*core.Receive)(r))
	var err error
	if !ok {
		status, err = s.impl.RecvAndWait(ctx, (*core.Receive)(r))
	}
	s.core.Unlock()
	return endpoint.Status(status), err
}

// IRecv starts a Recv. It never blocks.
func (s *Scope) IRecv(r *Receive) endpoint.Request {
	if r == nil {
		return s.failed(errNilReceive)
	}
	s.core.Lock()
	req := core.Request(s.impl.StartRecv((*core.Receive)(r)).Handle())
	s.core.Unlock()
	return req
}

// TryRecv completes a receive with no request, or does nothing and reports false. It watches
// a busy peer in shared memory for about 2 µs, so it suits a caller that would wait next.
// False does not mean that no message has come.
func (s *Scope) TryRecv(r *Receive) (endpoint.Status, bool) {
	if r == nil {
		return endpoint.Status{}, false
	}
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
// it, posted now or later, fail with cause unless a waiting message fits them. With the
// zero peer it does the same for receives that take any source. Here and in Cancel and
// Discard, a nil cause stands for [context.Canceled].
func (s *Scope) EndSource(source tagmatch.PeerID, cause error) {
	s.core.Lock()
	defer s.core.Unlock()
	s.impl.EndSource(source, orCancelled(cause))
}

// Cancel cancels the scope's pending sends and receives, and makes all later ones fail with
// cause. It keeps unmatched messages, and leaves notices and each [Operation] alone.
func (s *Scope) Cancel(cause error) {
	s.core.Lock()
	defer s.core.Unlock()
	s.impl.Cancel(orCancelled(cause))
}

// Discard ends the scope for good. Unmatched receives and later operations fail with cause.
// Unmatched messages are dropped, now and whenever they come, and a send that was waiting
// for one to match fails with [endpoint.ErrPeerClosed]. Pending sends and matched
// receives go on; call Cancel first to end them too.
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
// Close reports that error only for scope 0.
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
	request.EndReading(s.core.Engine)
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
