package request

import (
	"context"
	"fmt"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/progress"
)

// With manyRequests or more to wait for, WaitAll polls once before it gives each a waiter, since
// their messages have often come. With fewer, that saves too little to risk taking in messages
// whose receives are not yet posted.
const manyRequests = 32

// WaitAll collects every result, and returns the first failure and its index. When an
// operation fails or ctx ends, it cancels the others and waits until they have let go of their
// buffers.
//
// Either function may be nil. collected is called with each status, under the lock. failing is
// called with the first failure, without the lock, before the others are cancelled.
func (l List) WaitAll(ctx context.Context, collected func(i int, s Status), failing func(i int, err error)) (failed int, err error) {
	first := l.collectSucceeded(0, collected) // sends have often completed already
	if l.len-first >= manyRequests {
		l.at(first).Test()
		first = l.collectSucceeded(first, collected)
	}
	if first == l.len {
		return -1, nil
	}
	failed, pending := l.await(ctx, false)
	if pending {
		cause := fmt.Errorf("another request of the group failed: %w", context.Canceled)
		if failed < 0 {
			cause = fault.Ended(ctx)
		} else if failing != nil {
			failing(failed, l.at(failed).failure())
			failing = nil
		}
		for i := range l.len {
			l.at(i).Cancel(cause)
		}
	}

	first = l.collectSucceeded(first, collected)
	var held lock
	for i := first; i < l.len; i++ {
		h := l.at(i)
		if h.op == nil {
			continue
		}
		held.take(h.op.engine)
		status, e := h.wait(ctx)
		if collected != nil {
			collected(i, status)
		}
		if e != nil && (failed < 0 || failed == i) {
			failed, err = i, e
		}
	}
	held.drop()
	if err != nil && failing != nil {
		failing(failed, err)
	}
	return failed, err
}

// collectSucceeded collects results from index i on, for as long as the operations have
// succeeded. It returns the index at which it stopped.
func (l List) collectSucceeded(i int, collected func(i int, s Status)) int {
	for i < l.len && l.at(i).op != nil {
		e := l.at(i).op.engine
		e.Lock()
		end := l.recycleSucceeded(i, e)
		for j := i; collected != nil && j < end; j++ {
			collected(j, l.at(j).op.status) // nobody can use the operation again before Unlock
		}
		e.Unlock()
		// It goes on only if the run ended because the next operation has another engine.
		if end == i || end < l.len && l.at(end).belongsTo(e) {
			return end
		}
		i = end
	}
	return i
}

// recycleSucceeded recycles the operations from index i on that belong to e and have
// succeeded, and returns the index at which it stopped. Its loop makes no call, and so
// stays in registers.
func (l List) recycleSucceeded(i int, e *progress.Engine) int {
	for ; i < l.len; i++ {
		h := l.at(i)
		if !h.belongsTo(e) || !h.live() || !h.op.done || h.op.err != nil || h.op.callback != nil {
			break
		}
		h.op.recycle()
	}
	return i
}

func (h Handle) belongsTo(e *progress.Engine) bool { return h.op != nil && h.op.engine == e }

// failure returns the error of a complete operation, without collecting it.
func (h Handle) failure() error {
	h.op.engine.Lock()
	defer h.op.engine.Unlock()
	if !h.live() {
		return nil
	}
	return h.op.err
}

// await waits until no operation is pending, ctx ends, or one operation decides the wait.
// Any complete operation does so if anyOne is set, and otherwise only a failed one. await
// returns the index of that operation, or -1, and whether any may still be pending.
func (l List) await(ctx context.Context, anyOne bool) (decider int, pending bool) {
	for ended := false; ; ended = ctx.Err() != nil {
		decider, group := l.attach(anyOne)
		if group == nil {
			return decider, decider >= 0
		}
		over := decider >= 0 || ended
		if !over && group.Wait(ctx) {
			group.Release()
			return -1, false
		}
		l.detach(group)
		group.Release()
		if over {
			return decider, true
		}
	}
}

// attach makes pending operations notify a group, which is nil if there are
// none. It stops at the first operation that decides the wait.
func (l List) attach(anyOne bool) (decider int, group *progress.Group) {
	var held lock
	defer held.drop()
	var w *progress.Waiter
	for i := 0; i < l.len; i++ {
		h := l.at(i)
		if h.op == nil {
			continue
		}
		if held.take(h.op.engine) {
			w = nil
		}
		switch o := h.op; {
		case !h.live() || o.claimed():
		case o.done && (anyOne || o.err != nil):
			return i, group
		case !o.done:
			if group == nil {
				group = progress.NewGroup(anyOne)
			}
			if w == nil {
				w = group.Waiter(o.engine)
			}
			end := l.attachPending(i, w, o.engine)
			w.Need += end - i
			i = end - 1
		}
	}
	return -1, group
}

// attachPending gives w the operations from index i on that belong to e, are pending and have
// no waiter or callback. It returns the index at which it stopped.
func (l List) attachPending(i int, w *progress.Waiter, e *progress.Engine) int {
	for ; i < l.len; i++ {
		h := l.at(i)
		if !h.belongsTo(e) || !h.Pending() || h.op.claimed() {
			break
		}
		h.op.waiter = w
	}
	return i
}

func (l List) detach(group *progress.Group) {
	var held lock
	defer held.drop()
	for i := range l.len {
		if h := l.at(i); h.op != nil {
			held.take(h.op.engine)
			if group.Has(h.op.waiter) {
				h.op.waiter = nil
			}
		}
	}
}

// A lock holds one engine's lock at a time, and keeps it over a run of requests
// that share the engine.
type lock struct{ engine *progress.Engine }

// take reports whether it changed engines.
func (l *lock) take(e *progress.Engine) bool {
	if l.engine == e {
		return false
	}
	l.change(e)
	return true
}

func (l *lock) change(e *progress.Engine) {
	l.drop()
	e.Lock()
	l.engine = e
}

func (l *lock) drop() {
	if l.engine != nil {
		l.engine.Unlock()
		l.engine = nil
	}
}
