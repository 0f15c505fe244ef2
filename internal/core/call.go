package core

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/handle"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A call is an active message and a receive for its reply. It completes when both have, with
// the receive's result.
type call struct {
	request.Op
	node     node[call] // in Worker.calls
	session  *Session
	handler  uint16
	size     int
	number   uint64
	deadline time.Time
	since    time.Duration // on the engine's clock

	send    *send    // nil once it has completed
	receive *receive // nil once it has completed
	begun   bool     // the peer may know of it
	status  request.Status
	err     error
}

func (l *locked) Call(ctx context.Context, m handle.Active, reply mem.Buffer) (request.Status, error) {
	if isInline(ctx) {
		return request.Status{}, errInlineWait
	}
	if forWait(ctx).Err() != nil { // so that it is sure to have no effect
		return request.Status{}, &endpoint.PeerError{Peer: l.peer, Err: fmt.Errorf("call to handler %d: %w", m.Handler, fault.Ended(ctx))}
	}
	sess := (*Session)(l)
	deadline, _ := ctx.Deadline()
	sess.worker.Lock()
	status, err := sess.await(ctx, sess.startCall(&m, reply, deadline))
	sess.worker.Unlock()
	return status, err
}

func (l *locked) StartCall(m handle.Active, reply mem.Buffer) request.Handle {
	l.worker.Lock()
	h := (*Session)(l).startCall(&m, reply, time.Time{}).Handle()
	l.worker.Unlock()
	return h
}

// startCall begins a call. For a buffer on a device it releases the lock at times.
func (sess *Session) startCall(m *handle.Active, reply mem.Buffer, deadline time.Time) *request.Op {
	w := sess.worker
	c, ok := w.spareCalls.Get().(*call)
	if !ok {
		c = new(call)
		c.node.item = c
		c.Init(w.Engine, &w.spareCalls, c)
	}
	w.lastCall++
	c.session, c.handler, c.size, c.number = sess, m.Handler, m.Data.Len(), w.lastCall
	c.deadline, c.since, c.begun = deadline, w.Now(), false

	r := w.scopes.replies.newReceive()
	if r.prepare(&Receive{Buffer: reply}) {
		r.post(tagmatch.Tag(c.number).From(sess.peer))
	}
	if !r.Handle().Pending() {
		c.Complete(r.Collect())
		return &c.Op
	}
	// Then may call back at once, so both parts exist before either is chained.
	c.receive, c.send = r, sess.startActive(m, c)
	w.calls.push(&c.node)
	c.send.Then((*callSend)(c))
	r.Then((*callReceive)(c))
	return &c.Op
}

// callSend and callReceive take the results of a call's two parts.
type (
	callSend    call
	callReceive call
)

func (part *callSend) Call(_ request.Status, err error) {
	c := (*call)(part)
	c.send = nil
	switch {
	case c.receive == nil:
		c.finish()
	case err != nil:
		c.stopReceive(err, err)
	}
}

func (part *callReceive) Call(status request.Status, err error) {
	c := (*call)(part)
	c.receive, c.status, c.err = nil, request.Status{Source: status.Source, Len: status.Len}, err
	// The handler's copy of the deadline may have cancelled a long reply, before the caller's context has ended.
	if errors.Is(err, endpoint.ErrAborted) && !c.deadline.IsZero() && time.Until(c.deadline) <= 0 {
		c.err = c.session.errorf("call to handler %d: its reply had not all come: %w", c.handler, context.DeadlineExceeded)
	}
	if failure, ok := err.(*endpoint.HandlerError); ok { //nolint:errorlint // onFail has not wrapped it
		failure.ID = c.handler
		c.err = c.session.errorf("%w", failure)
	}
	if c.send == nil {
		c.finish()
	}
}

func (c *call) finish() {
	err := c.err
	c.node.leave()
	c.session, c.err = nil, nil
	c.Complete(c.status, err)
}

// stopReceive fails the receive with err. If a reply has matched it, that gets a little time first.
func (c *call) stopReceive(err, cause error) {
	r := c.receive
	if !r.Handle().Pending() {
		return
	}
	if _, unmatched := r.Unmatched(); !unmatched {
		r.cancelMatched(cause)
		return
	}
	if c.begun {
		var expired uint64
		if errors.Is(cause, context.DeadlineExceeded) {
			expired = 1
		}
		c.session.tell(wire.Header(wire.CancelCall, 0, c.number, expired), nil)
	}
	r.scope.posted.Cancel(&r.entry)
	r.finish(request.Status{}, err)
}

// Cancel tells the handler, and does not wait for it.
func (c *call) Cancel(cause error) {
	sess, s := c.session, c.send
	if c.receive != nil {
		obstacle := "the handler has not replied, and may not have begun"
		if s != nil {
			obstacle = s.obstacle()
		}
		c.stopReceive(sess.errorf("call to handler %d: %s: %w", c.handler, obstacle, cause), cause)
	}
	if s != nil && !s.completing {
		s.giveUp(s.announced, cause)
	}
	sess.processNow()
	if sess.work {
		sess.worker.HandOff()
	}
}

func (c *call) waitsFor() Need {
	switch {
	case c.send != nil && c.send.waitsFor() != NeedsReceive:
		return c.send.waitsFor()
	case c.receive != nil && (c.receive.msg != nil || c.receive.flushing()):
		return c.receive.waitsFor()
	}
	return NeedsAnswer
}

// onEagerReply takes a reply that is one frame. One that comes after its call has ended is dropped.
func (sess *Session) onEagerReply(h tl.Header, body []byte) error {
	cost := wire.Cost(len(body))
	if cost > sess.credit.given {
		return errNoCredit(len(body))
	}
	sess.tookEager(len(body), cost)
	if r, ok := sess.worker.scopes.replies.posted.Match(sess.peer, h.W1); ok {
		r.fill(request.Status{Source: sess.peer, Len: len(body)}, body)
	}
	sess.worker.budget.refund(cost)
	sess.considerTopUp()
	return nil
}

func (sess *Session) onFail(h tl.Header, body []byte) {
	switch r, ok := sess.worker.scopes.replies.posted.Match(sess.peer, h.W1); {
	case !ok: // the call has ended
	case h.W2 == wire.FailClosing:
		r.finish(request.Status{}, sess.errorf("%w without answering the call", endpoint.ErrPeerClosed))
	default:
		r.finish(request.Status{}, &endpoint.HandlerError{Text: strings.ToValidUTF8(string(body), "")})
	}
}
