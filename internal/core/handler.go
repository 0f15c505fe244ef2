package core

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/listing"
	"github.com/tagwire/tagwire/internal/progress"
)

// This file decides when handlers run, and runs them.

const (
	// maxIdleGoroutines is how many goroutines are kept for later handlers.
	maxIdleGoroutines = 256
	// maxInlineRun is how many of one peer's inline handlers run before other tasks have a turn.
	maxInlineRun = 256
	// maxCopied is how many bytes of copied replies may wait for one peer before its inline handlers do.
	maxCopied = 4 << 20
)

var errNoReply = errors.New("it returned without calling Reply or Fail")

// A handler is a function that a user has registered.
type handler struct {
	f      func(context.Context, Incoming)
	inline bool
}

// handlers is a worker's state for running handlers.
type handlers struct {
	byID  []handler
	spare spares[activeMessage]

	running int           // on goroutines
	starved list[Session] // whose oldest message waits for one of those to return
	idle    spares[handlerGoroutine]
	exited  sync.WaitGroup

	ctx        context.Context // of notifications
	inlineCtx  context.Context
	cancel     context.CancelCauseFunc
	unfinished int           // messages that are waiting or running
	allDone    chan struct{} // if not nil, is closed when there are none
	stopped    bool          // no more handlers start
}

func (hs *handlers) init() {
	hs.ctx, hs.cancel = context.WithCancelCause(context.Background())
	hs.inlineCtx = &inlineContext{hs.ctx}
}

// find returns the zero handler if there is none.
func (hs *handlers) find(id uint16) handler {
	if int(id) >= len(hs.byID) {
		return handler{}
	}
	return hs.byID[id]
}

// Handle registers a handler.
func (w *Worker) Handle(id uint16, f func(context.Context, Incoming), inline bool) error {
	hs := &w.handlers
	switch {
	case w.closed:
		return ErrWorkerClosed
	case hs.find(id).f != nil:
		return fmt.Errorf("the worker has a handler with ID %d already", id)
	}
	hs.byID = append(hs.byID, make([]handler, max(int(id)+1-len(hs.byID), 0))...)
	hs.byID[id] = handler{f, inline}
	return nil
}

// mayRun reports whether one more of the peer's handlers may have a goroutine. A peer always may
// have one, so no other can shut it out. It may have more only while it has fewer than are free.
func (sess *Session) mayRun() bool {
	running := sess.activeIn.running
	return running == 0 || running < sess.worker.config.MaxHandlers-sess.worker.handlers.running
}

// startHandlers starts the handlers of the peer's waiting messages, in order, as far as it may.
func (sess *Session) startHandlers() {
	in, w := &sess.activeIn, sess.worker
	for !in.exclusive && !in.waiting.empty() {
		switch m := in.waiting.first(); {
		case w.handlers.stopped || m.data.err != nil: // the sender has withdrawn it
			m.drop()
		case m.runsAsTask() && in.copied >= maxCopied: // the end of a reply calls this again
			in.node.leave()
			return
		case m.runsAsTask():
			in.exclusive = true
			w.Post((*inlineTask)(sess))
		case sess.mayRun():
			in.exclusive = m.handler.inline
			w.startGoroutine(m)
		default:
			if in.node.in == nil {
				w.handlers.starved.push(&in.node)
			}
			return
		}
	}
	in.node.leave()
}

// startStarved lets the peers that were refused a goroutine try again, in turn.
func (w *Worker) startStarved() {
	hs := &w.handlers
	for last := hs.starved.tail; last != nil && w.config.MaxHandlers-hs.running > 1; {
		next := hs.starved.head
		next.leave()
		next.item.startHandlers()
		if next == last {
			return
		}
	}
}

// runsAsTask reports whether the handler is inline, and would not have to wait for the data.
func (m *activeMessage) runsAsTask() bool {
	return m.handler.inline && !m.data.announced && m.data.err == nil
}

// An inlineTask runs a session's inline handlers.
type inlineTask Session

func (t *inlineTask) Run(*progress.Engine) {
	sess := (*Session)(t)
	in := &sess.activeIn
	for range maxInlineRun {
		m := in.waiting.first()
		if m == nil || !m.runsAsTask() || in.copied >= maxCopied || sess.worker.handlers.stopped {
			break
		}
		m.asTask = true
		m.begin()
		m.run()
		m.end()
	}
	in.exclusive = false
	sess.startHandlers()
	if sess.work { // the replies leave together
		sess.process()
	}
}

// begin takes a waiting message for its handler.
func (m *activeMessage) begin() {
	m.dequeue()
	m.running = true
	if m.call != 0 {
		m.ctx = m.ctx.reuse(m.deadline, m.asTask)
	}
}

// run calls the handler without the lock.
func (m *activeMessage) run() {
	w, f := m.session.worker, m.handler.f
	ctx := w.handlers.ctx
	if m.call != 0 {
		ctx = m.ctx
	} else if m.asTask {
		ctx = w.handlers.inlineCtx
	}
	in := Incoming{m, m.generation, m.session, m.header, m.size}
	w.Unlock()
	f(ctx, in)
	w.Lock()
}

// end follows the return of the handler.
func (m *activeMessage) end() {
	if m.call != 0 {
		m.ctx.cancel(context.Canceled)
		if !m.answered {
			m.fail(errNoReply.Error())
		}
	}
	m.release()
}

// A handlerGoroutine runs handlers. Between them it waits in the engine like any caller, so
// it is often the poller, and then a message reaches its handler with no switch.
type handlerGoroutine struct {
	worker  *Worker
	message *activeMessage   // nil while it is idle, and when it is to exit
	waiter  *progress.Waiter // set while it is idle
}

func (w *Worker) startGoroutine(m *activeMessage) {
	m.begin()
	m.session.activeIn.running++
	w.handlers.running++
	if g := w.handlers.idle.get(); g != nil {
		g.message = m
		w.Notify(g.waiter, false)
		return
	}
	w.handlers.exited.Go((&handlerGoroutine{worker: w, message: m}).serve)
}

func (g *handlerGoroutine) serve() {
	w, hs := g.worker, &g.worker.handlers
	defer func() {
		if g.message != nil { // the handler has called runtime.Goexit, or has panicked
			w.Lock()
			g.finish()
			w.Unlock()
		}
	}()
	w.Lock()
	for g.message != nil {
		w.OperationStarted(0) // if handlers tend to take long, somebody else must poll meanwhile
		g.message.run()
		if hs.stopped || len(hs.idle) == maxIdleGoroutines {
			g.finish()
			w.HandOff()
			break
		}
		// It counts as idle before it finishes, so that it takes the next message itself.
		g.waiter = w.NewWaiter(1)
		hs.idle = append(hs.idle, g)
		g.finish()
		w.Wait(context.Background(), g.waiter)
		w.Release(g.waiter)
	}
	w.Unlock()
}

func (g *handlerGoroutine) finish() {
	m, w := g.message, g.worker
	sess := m.session
	g.message = nil
	if m.handler.inline {
		sess.activeIn.exclusive = false
	}
	sess.activeIn.running--
	w.handlers.running--
	m.end()
	w.startStarved()
	sess.startHandlers()
	if len(sess.control) > 0 { // the next handler may block, and the caller waits for these
		sess.process()
	}
}

func (hs *handlers) checkAllDone() {
	if hs.unfinished == 0 && hs.allDone != nil {
		close(hs.allDone)
		hs.allDone = nil
	}
}

// StopHandlers cancels the handlers' contexts, and waits until the notifications that have come
// have been handled. If ctx ends first, it drops the rest. Every session has ended. It takes the
// lock itself.
func (w *Worker) StopHandlers(ctx context.Context) error {
	hs := &w.handlers
	hs.cancel(ErrWorkerClosed)
	allDone := make(chan struct{})
	w.Lock()
	hs.allDone = allDone
	hs.checkAllDone()
	w.HandOff()
	w.Unlock()
	select {
	case <-allDone:
	case <-ctx.Done():
	}

	w.Lock()
	hs.stopped, hs.spare = true, nil
	for g := hs.idle.get(); g != nil; g = hs.idle.get() {
		w.Notify(g.waiter, false)
	}
	unfinished := hs.unfinished
	w.Unlock()
	if unfinished > 0 {
		return fmt.Errorf("the handlers of %s have not returned: %w", listing.Count(unfinished, "active message"), fault.Ended(ctx))
	}
	hs.exited.Wait()
	return nil
}
