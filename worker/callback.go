package worker

import (
	"fmt"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/request"
)

// Schedule has f called as a callback, after those that are already due. A callback with much
// to do does part of it and schedules the rest, so that messages move in between.
func (s *Scope) Schedule(f func()) {
	if f == nil {
		return
	}
	s.core.Lock()
	s.core.Post(progress.Func(f))
	s.core.OperationStarted(0)
	s.core.Unlock()
}

// RunCallbacks returns once the callbacks that are due have run. After a request has failed,
// it lets a library see the notices that came before the failure.
func (w *Worker) RunCallbacks() {
	w.core.Lock()
	defer w.core.Unlock()
	w.core.FinishTasks()
}

// MaxNotice is the length of the longest notice.
const MaxNotice = 1024

// Notify sends up to [MaxNotice] bytes of body to the OnNotice function of the peer's scope.
// A notice is for a rare event, such as a failure. It needs no receive, never waits for room at
// the peer, and arrives before anything that is sent or cancelled after it. It is dropped
// if the endpoint ends first or the peer has not set that function yet, and nobody is told.
// Notify fails only for a bad argument.
func (s *Scope) Notify(to *endpoint.Endpoint, body []byte) error {
	m := Send{To: to}
	c := s.sessionOf(&m)
	switch {
	case c == nil:
		return m.invalid()
	case len(body) > MaxNotice:
		return fmt.Errorf("a notice of %d bytes is longer than the limit of %d", len(body), MaxNotice)
	case s.ID() > MaxScope:
		return fmt.Errorf("scope %d is out of range", s.ID())
	}
	s.core.Lock()
	defer s.core.Unlock()
	s.impl.Notify(c, body)
	return nil
}

// OnNotice sets the callback for the scope's notices, or removes it if f is nil. The
// callback may keep body.
func (s *Scope) OnNotice(f func(from *endpoint.Endpoint, body []byte)) {
	s.core.Lock()
	defer s.core.Unlock()
	if f == nil {
		s.impl.OnNotice(nil)
		return
	}
	s.impl.OnNotice(func(from *core.Session, body []byte) { f(from.Endpoint(), body) })
}

// OnEnd sets the scope's callback for the end of each of the worker's endpoints, or removes it
// if f is nil. It is called after the callbacks for that endpoint's notices.
func (s *Scope) OnEnd(f func(*endpoint.Endpoint)) {
	s.core.Lock()
	defer s.core.Unlock()
	if f == nil {
		s.impl.OnEnd(nil)
		return
	}
	s.impl.OnEnd(func(c *core.Session) { f(c.Endpoint()) })
}

// An Operation lets a library offer a request for work that is made of several sends,
// receives and callbacks, such as a collective. It is a small, comparable value.
type Operation struct{ handle request.Handle }

// StartOperation returns an operation that is pending until its Complete is called. If its
// request is cancelled, cancel is called once, as a callback, and must see to it that
// Complete follows soon. The operation may have been completed meanwhile. If cancel is nil,
// a cancellation completes the operation with its cause.
func (s *Scope) StartOperation(cancel func(op Operation, cause error)) Operation {
	s.core.Lock()
	op := Operation{s.core.StartCustom(canceller(cancel))}
	s.core.Unlock()
	return op
}

type canceller func(Operation, error)

func (f canceller) Cancel(h request.Handle, cause error) {
	if f == nil {
		Operation{h}.Complete(cause)
		return
	}
	f(Operation{h}, cause)
}

// Request returns the request to give the library's user. Waiting for it drives the worker.
func (op Operation) Request() endpoint.Request { return core.Request(op.handle) }

// Complete gives the operation its result, unless it has one. Call it only when no send or
// receive is still using the user's buffers.
func (op Operation) Complete(err error) { op.handle.CompleteCustom(err) }

// An OperationState describes a pending operation, for a report of what is stuck.
type OperationState struct {
	Age      time.Duration
	Awaited  bool // a goroutine waits for it, perhaps as one of several in WaitAny or a select
	Blocking bool // a goroutine cannot go on without it
}

// State describes the operation. The result is zero once it has completed.
func (op Operation) State() OperationState {
	age, interest := op.handle.DescribeCustom()
	return OperationState{Age: age, Awaited: interest != request.Unwatched, Blocking: interest == request.Needed}
}
