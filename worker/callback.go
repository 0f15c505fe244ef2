package worker

import (
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/request"
)

// Schedule has f called as a callback, after those that are already due. A callback with much
// to do does part of it and schedules the rest, so that messages move in between.
func (s *Scope) Schedule(f func()) {
	s.core.Lock()
	s.core.PostUrgent(progress.Func(f))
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
// A notice is for rare news, such as a failure. It needs no receive, never waits for room at
// the peer, and arrives before anything that is sent or cancelled after it. It is dropped
// if the endpoint ends first or the peer has no such function, and nobody is told.
func (s *Scope) Notify(to *endpoint.Endpoint, body []byte) {
	c := s.connOf(&Send{To: to})
	if c == nil {
		return
	}
	s.core.Lock()
	defer s.core.Unlock()
	s.impl.Notify(c, body)
}

// OnNotice sets the callback for the scope's notices. It may keep body.
func (s *Scope) OnNotice(f func(from *endpoint.Endpoint, body []byte)) {
	s.core.Lock()
	defer s.core.Unlock()
	s.impl.OnNotice(func(from *core.Session, body []byte) { f(from.Endpoint(), body) })
}

// OnEnd sets the scope's callback for the end of each of the worker's endpoints. It comes
// after the notices from that endpoint.
func (s *Scope) OnEnd(f func(*endpoint.Endpoint)) {
	s.core.Lock()
	defer s.core.Unlock()
	s.impl.OnEnd(func(c *core.Session) { f(c.Endpoint()) })
}

// An Operation is one of a library's own, such as a collective, that is made of sends,
// receives and callbacks. It is a small, comparable value.
type Operation struct{ handle request.Handle }

// StartOperation returns an operation that is pending until its Complete is called. If its
// request is cancelled, cancel is called once, as a callback, and must see to it that
// Complete follows soon. The operation may have been completed meanwhile.
func (s *Scope) StartOperation(cancel func(op Operation, cause error)) Operation {
	s.core.Lock()
	op := Operation{s.core.StartCustom(canceller(cancel))}
	s.core.Unlock()
	return op
}

type canceller func(Operation, error)

func (f canceller) Cancel(h request.Handle, cause error) { f(Operation{h}, cause) }

// Request returns the request to give the library's user. Waiting for it drives the worker.
func (op Operation) Request() endpoint.Request { return core.Request(op.handle) }

// Complete gives the operation its result, unless it has one. The operation must have let go
// of its user's buffers.
func (op Operation) Complete(err error) { op.handle.CompleteCustom(err) }

// State says of a pending operation what the same fields of a [PendingOperation] say.
func (op Operation) State() (age time.Duration, awaited, blocking bool) {
	age, interest := op.handle.DescribeCustom()
	return age, interest != request.Unwatched, interest == request.Needed
}
