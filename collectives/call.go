package collectives

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/schedule"
)

var errOverlap = errors.New("another goroutine is in a blocking collective on this communicator, so the order of the two is unknown: use the non-blocking forms, or a communicator each")

// calls is a communicator's record of its collectives.
type calls struct {
	begun    uint64 // the number of the last; the first is 1
	last     string
	active   []*call
	spare    request.Pool
	blocking bool // a goroutine is in a blocking one
	barrier  *schedule.Plan
}

func (cs *calls) describeLast() string {
	if cs.begun == 0 {
		return "has called no collective on this communicator"
	}
	return fmt.Sprintf("its last collective was %s (number %d)", cs.last, cs.begun)
}

// A call is one collective on one rank. It fails only by breaking the
// communicator, which cancels its steps.
type call struct {
	request.Op
	comm    *Comm
	name    string
	number  uint64
	streams []stream
	running int // streams that have not ended
	pending int // steps under way
	active  bool

	failed     bool  // it is to start no more steps
	err        error // its result, set when the communicator breaks if not before
	cancelled  error
	bufferLost bool
	inquiry    *time.Timer
}

func (k *call) String() string { return fmt.Sprintf("%s (collective number %d)", k.name, k.number) }

// Barrier returns when every rank has called it.
func (c *Comm) Barrier(ctx context.Context) error {
	if c == nil {
		return errNoComm
	}
	c.hub.Lock()
	defer c.hub.Unlock()
	if c.calls.blocking && c.refusal == nil {
		c.breakAll(errOverlap)
	}
	if c.refusal != nil {
		return c.refusal
	}
	k := c.startBarrier()
	c.calls.blocking = true
	k.Await(ctx)
	c.calls.blocking = false
	_, err := k.Collect()
	return err
}

// IBarrier starts a Barrier.
func (c *Comm) IBarrier() Request {
	if c == nil {
		return Request{handle: request.Settled(errNoComm)}
	}
	c.hub.Lock()
	defer c.hub.Unlock()
	if c.refusal != nil {
		return Request{handle: request.Settled(c.refusal)}
	}
	return Request{handle: c.startBarrier().Handle()}
}

func (c *Comm) startBarrier() *call {
	if c.calls.barrier == nil {
		c.calls.barrier = schedule.Build(schedule.Dissemination, &schedule.Call{Kind: schedule.Barrier, Rank: c.rank}, &schedule.Machine{Hosts: make([]int, c.Size())})
	}
	k := c.newCall("Barrier")
	k.run(c.calls.barrier)
	return k
}

func (c *Comm) newCall(name string) *call {
	cs := &c.calls
	// No call follows one that has failed, so a spare one has a clean record.
	k, ok := cs.spare.Get().(*call)
	if !ok {
		k = &call{comm: c}
		k.Init(c.hub.Engine, &cs.spare, k)
	}
	k.cancelled, k.inquiry = nil, nil
	cs.begun++
	cs.last, cs.active = name, append(cs.active, k)
	k.name, k.number, k.active = name, cs.begun, true
	return k
}

// run starts the call's streams.
func (k *call) run(plan *schedule.Plan) {
	if k.comm.failure != nil {
		k.comm.breakAll(k.comm.failure)
		return
	}
	k.streams = slices.Grow(k.streams[:0], len(plan.Streams))[:len(plan.Streams)]
	k.running = len(plan.Streams) + 1
	for i := range plan.Streams {
		k.streams[i].start(k, &plan.Streams[i])
	}
	k.running--
	k.settle()
}

// fail follows the failure of a step. It may be called during delivery.
func (k *call) fail(err error) {
	k.bufferLost = k.bufferLost || errors.Is(err, fault.ErrBufferLost)
	if k.failed {
		return
	}
	k.failed = true
	c := k.comm
	c.world.later(func() {
		// A rank that has left or cancelled may have done so because of a death.
		if c.failure != nil && !errors.Is(err, ErrMismatch) {
			err = c.failure
		}
		c.breakAll(c.blame(err))
	})
}

// condemn gives the call its result, when the communicator has broken.
func (k *call) condemn() {
	k.failed = true
	if k.cancelled != nil {
		k.err = k.cancellation()
	} else {
		k.err = fmt.Errorf("%v: %w", k, k.comm.broken)
	}
}

// settle completes the call if it has a result and no step is under way.
func (k *call) settle() {
	if !k.active || k.pending > 0 || k.err == nil && (k.failed || k.running > 0) {
		return
	}
	cs := &k.comm.calls
	i := slices.Index(cs.active, k)
	cs.active, k.active = slices.Delete(cs.active, i, i+1), false
	if k.inquiry != nil {
		k.inquiry.Stop()
	}
	if k.bufferLost {
		k.err = fmt.Errorf("%w; %w", k.err, fault.ErrBufferLost)
	}
	k.Complete(request.Status{}, k.err)
}

// Cancel implements request.Operation.
func (k *call) Cancel(cause error) {
	if k.cancelled != nil || k.err != nil {
		return
	}
	k.cancelled = cause
	if errors.Is(cause, context.DeadlineExceeded) {
		k.inquire()
	} else {
		k.comm.breakAll(k.cancellation())
	}
}

// awaited returns the ranks with which a step is under way.
func (k *call) awaited() (ranks []int) {
	for i := range k.streams {
		for _, t := range k.streams[i].transfers {
			if t.step != nil {
				ranks = append(ranks, t.step.Peer)
			}
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}
