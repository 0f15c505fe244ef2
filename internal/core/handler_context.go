package core

import (
	"context"
	"errors"
	"sync"
	"time"
)

var errInlineWait = errors.New("an inline handler must not wait: use a call that does not block, such as INotify, or register the handler without Inline")

// An inlineContext is given to the inline handler of a notification.
type inlineContext struct{ context.Context }

// isInline reports whether ctx is that of a handler which runs as a task of the engine.
func isInline(ctx context.Context) bool {
	switch ctx := ctx.(type) {
	case *inlineContext:
		return true
	case *callContext:
		return ctx.isInline()
	}
	return false
}

// A callContext is given to the handler of a call. A standard context would cost each call
// several allocations and a timer, so it makes one only when it is first used. If it never is,
// it serves the next call too.
type callContext struct {
	mu       sync.Mutex
	deadline time.Time
	inline   bool
	cause    error // nil until it is cancelled

	std       context.Context
	cancelStd context.CancelCauseFunc
	stopTimer context.CancelFunc
}

// reuse returns a context for a new call. It is c, unless that is nil or has been used.
func (c *callContext) reuse(deadline time.Time, inline bool) *callContext {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.std == nil {
			c.deadline, c.inline, c.cause = deadline, inline, nil
			return c
		}
	}
	return &callContext{deadline: deadline, inline: inline}
}

func (c *callContext) isInline() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inline && c.cause == nil
}

func (c *callContext) cancel(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause != nil {
		return
	}
	c.cause = cause
	if c.std != nil {
		c.endStd()
	}
}

// cancelled returns the cause of the cancellation, if there has been one.
func (c *callContext) cancelled() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cause
}

func (c *callContext) endStd() {
	// The caller's deadline passes a little before the handler's, whose timer then ends the context.
	if errors.Is(c.cause, context.DeadlineExceeded) && !c.deadline.IsZero() && time.Until(c.deadline) < deadlineSlack {
		return
	}
	c.cancelStd(c.cause)
	c.stopTimer()
}

// deadlineSlack covers the rounding of a timeout, and the difference between two frames' delays.
const deadlineSlack = 20 * time.Millisecond

// standard returns the standard context that c stands for.
func (c *callContext) standard() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.std != nil {
		return c.std
	}
	c.std, c.cancelStd = context.WithCancelCause(context.Background())
	c.stopTimer = func() {}
	if !c.deadline.IsZero() {
		c.std, c.stopTimer = context.WithDeadline(c.std, c.deadline)
	}
	if c.cause != nil {
		c.endStd()
	}
	return c.std
}

func (c *callContext) Deadline() (time.Time, bool) { return c.standard().Deadline() }
func (c *callContext) Done() <-chan struct{}       { return c.standard().Done() }
func (c *callContext) Err() error                  { return c.standard().Err() }
func (c *callContext) Value(key any) any           { return c.standard().Value(key) }

// A waitContext is a callContext as the engine's waits see it. They call Err often and do not keep
// it, so that alone does not count as a use.
type waitContext callContext

// forWait returns the context to wait with, in place of ctx.
func forWait(ctx context.Context) context.Context {
	if c, ok := ctx.(*callContext); ok {
		return (*waitContext)(c)
	}
	return ctx
}

func (c *waitContext) Err() error {
	c.mu.Lock()
	untouched := c.std == nil && c.cause == nil
	c.mu.Unlock()
	if untouched { // a wait that lasts calls Done, and so sees the deadline
		return nil
	}
	return (*callContext)(c).Err()
}

func (c *waitContext) Deadline() (time.Time, bool) { return (*callContext)(c).Deadline() }
func (c *waitContext) Done() <-chan struct{}       { return (*callContext)(c).Done() }
func (c *waitContext) Value(key any) any           { return (*callContext)(c).Value(key) }
