package core

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/internal/sys/race"
)

// watchRounds is how often a wait watches its counter for [maxPeeks] loads before it asks to be woken.
const watchRounds = 32

// A regionWait is a pending call of [Region.Wait].
type regionWait struct {
	request.Op
	node    node[regionWait]
	offset  int
	counter *atomic.Uint64
	atLeast uint64
	since   time.Duration // on the engine's clock
}

// Wait returns the value of the counter at offset, once that is atLeast. It takes the lock itself.
func (r *Region) Wait(ctx context.Context, offset int, atLeast uint64) (uint64, error) {
	if err := r.bounds.Check(offset, 8, rma.UpdateOf(rma.Load, rma.Uint64)); err != nil {
		return 0, fmt.Errorf("waiting for a counter at offset %d: %w", offset, err)
	}
	counter := (*atomic.Uint64)(unsafe.Pointer(&r.data[offset]))
	w := r.worker
	w.Lock()
	defer w.Unlock()
	if value, reached := r.watch(counter, atLeast); reached {
		race.Sync()
		return value, nil
	}
	if r.closed {
		return 0, errRegionClosed
	}

	wait, ok := w.spareWaits.Get().(*regionWait)
	if !ok {
		wait = new(regionWait)
		wait.node.item = wait
		wait.Init(w.Engine, &w.spareWaits, wait)
	}
	wait.offset, wait.counter, wait.atLeast, wait.since = offset, counter, atLeast, w.Now()
	r.waits.push(&wait.node)
	r.watchGates()
	wait.Await(ctx)
	status, err := wait.Collect()
	race.Sync()
	return status.Immediate, err
}

// watch spins on a counter for a short time, if some peer writes to the region without a frame.
func (r *Region) watch(counter *atomic.Uint64, atLeast uint64) (value uint64, reached bool) {
	for round := 0; round < watchRounds && !r.closed && r.isMapped(); round++ {
		for range r.worker.SpinLimit(maxPeeks) {
			if value := counter.Load(); value >= atLeast {
				return value, true
			}
		}
		r.worker.Poll()
	}
	return 0, false
}

func (r *Region) isMapped() bool {
	for n := r.shares.head; n != nil; n = n.next {
		if n.item.gate != nil {
			return true
		}
	}
	return false
}

// watchGates asks each peer that has mapped the region for a Wake after its next write, and then
// looks for the writes that came before.
func (r *Region) watchGates() {
	for n := r.shares.head; n != nil; n = n.next {
		if gate := n.item.gate; gate != nil {
			gate.Watch()
		}
	}
	r.checkWaits()
}

// checkWaits completes the waits whose counters have reached their values.
func (r *Region) checkWaits() {
	for n := r.waits.head; n != nil; {
		wait := n.item
		n = n.next
		if value := wait.counter.Load(); value >= wait.atLeast {
			wait.finish(value, nil)
		}
	}
}

func (wait *regionWait) finish(value uint64, err error) {
	wait.node.leave()
	wait.counter = nil
	wait.Complete(request.Status{Immediate: value}, err)
}

// Cancel looks at the counter once more, since an adapter writes to it without a frame.
func (wait *regionWait) Cancel(cause error) {
	value := wait.counter.Load()
	if value >= wait.atLeast {
		wait.finish(value, nil)
		return
	}
	wait.finish(value, fmt.Errorf("the counter at offset %d is %d, and has not reached %d: %w", wait.offset, value, wait.atLeast, cause))
}
