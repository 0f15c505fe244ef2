package request

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tagwire/tagwire/internal/fault"
)

var errNonePending = errors.New("there is no request whose result is still to be collected")

// pollEvery is how many requests a search passes between polls. A wait stops polling at the first
// completion, so without these polls each message would cost a pass over the whole list.
const pollEvery = 256

// cursors has, for each long list, the index after the one that WaitAny last returned. A list finds
// its cursor by a hash of its address. A cursor says only where a search starts, so one that is
// stale or shared with another list costs time and nothing else.
var cursors [1 << cursorBits]atomic.Int64

const cursorBits = 10

func (l List) cursor() *atomic.Int64 {
	const odd = 0x9e3779b97f4a7c15
	return &cursors[uint64(l.address())*odd>>(64-cursorBits)]
}

// WaitAny collects the result of one operation and returns its index. It passes
// over those already collected, and cancels nothing. The index is -1 if there
// are no others, or ctx ends first.
func (l List) WaitAny(ctx context.Context) (i int, status Status, err error) {
	if l.len < manyRequests {
		return l.awaitAny(ctx)
	}
	cursor := l.cursor()
	i = -1
	l.collectComplete(int(cursor.Load())%l.len, func(index int, s Status, e error) bool {
		i, status, err = index, s, e
		return false
	})
	if i < 0 {
		i, status, err = l.awaitAny(ctx)
	}
	cursor.Store(int64(i + 1))
	return i, status, err
}

// awaitAny is WaitAny that always starts at the first request.
func (l List) awaitAny(ctx context.Context) (int, Status, error) {
	i, pending := l.await(ctx, true)
	if i < 0 {
		return -1, Status{}, l.whyNone(ctx, pending)
	}
	status, err := l.at(i).Wait(ctx)
	return i, status, err
}

// WaitSome waits until an operation is complete, and collects the results of all that are. It calls
// collected for each, in order of index and under the lock. It fails as WaitAny does when that returns -1.
func (l List) WaitSome(ctx context.Context, collected func(i int, s Status, err error)) error {
	for {
		found := false
		l.collectComplete(0, func(i int, s Status, err error) bool {
			collected(i, s, err)
			found = true
			return true
		})
		if found {
			return nil
		}
		i, pending := l.await(ctx, true)
		if i < 0 {
			return l.whyNone(ctx, pending)
		}
	}
}

// collectComplete goes once round the list from index start, and collects the results of the complete
// operations. It passes each to yield, under the lock, and stops if that returns false.
func (l List) collectComplete(start int, yield func(i int, s Status, err error) bool) {
	var held lock
	defer held.drop()
	nextPoll := 0
	for passed := range l.len {
		i := start + passed
		if i >= l.len {
			i -= l.len
		}
		h := l.at(i)
		if h.op == nil {
			continue
		}
		held.take(h.op.engine)
		if passed >= nextPoll && h.Pending() {
			h.op.engine.Poll()
			nextPoll = passed + pollEvery
		}
		if h.live() && h.op.done && !h.op.claimed() {
			status, err := h.op.Collect()
			if !yield(i, status, err) {
				return
			}
		}
	}
}

// whyNone returns the error of a wait that has found no complete operation.
func (l List) whyNone(ctx context.Context, pending bool) error {
	switch {
	case pending:
		return fault.Ended(ctx)
	case l.anyClaimed():
		return errAwaited
	default:
		return errNonePending
	}
}

// anyClaimed reports whether another goroutine or a callback waits for one of the operations.
func (l List) anyClaimed() bool {
	var held lock
	defer held.drop()
	for i := range l.len {
		if h := l.at(i); h.op != nil {
			held.take(h.op.engine)
			if h.Pending() && h.op.claimed() {
				return true
			}
		}
	}
	return false
}
