package collectives

import (
	"context"
	"errors"
	"fmt"
	"runtime/trace"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/schedule"
)

var errOverlap = errors.New("another goroutine is in a blocking collective on this communicator, so the order of the two is unknown: use the non-blocking forms, or a communicator each")

// minScratch is enough that Go aligns it for any element.
const minScratch = 64

// calls is a communicator's record of its collectives.
type calls struct {
	begun    uint64 // the number of the last; the first is 1
	last     signature
	active   []*call
	spare    request.Pool
	scratch  []byte // of a dash
	blocking bool   // a goroutine is in a blocking one
}

// enter gives a call the next number.
func (cs *calls) enter(k *call, s signature) {
	cs.begun++
	k.since = k.comm.hub.Now()
	cs.last, cs.active = s, append(cs.active, k)
	k.signature, k.number, k.active, k.cancelled, k.inquiry = s, cs.begun, true, nil, nil
}

func (cs *calls) describeLast() string {
	if cs.begun == 0 {
		return "has called no collective on this communicator"
	}
	return fmt.Sprintf("its last collective was %v (number %d)", cs.last, cs.begun)
}

// A call is one collective on one rank. It fails only by breaking the
// communicator, which cancels its steps.
type call struct {
	request.Op
	comm      *Comm
	signature signature
	number    uint64
	since     time.Duration // on the engine's clock
	task      *trace.Task   // nil unless it is non-blocking and was started during a trace
	operands
	scratch []byte
	streams []stream
	running int // streams that have not ended
	pending int // steps under way
	active  bool

	conclusion conclusion

	failed     bool  // it is to start no more steps
	err        error // its result, set when the communicator breaks if not before
	cancelled  error
	bufferLost bool
	inquiry    *time.Timer
}

func (k *call) String() string {
	return PendingCollective{Call: k.signature.String(), Number: k.number}.name()
}

// do carries out a blocking collective.
func (c *Comm) do(ctx context.Context, a *args) error {
	if c == nil {
		return errNoComm
	}
	if trace.IsEnabled() && !a.traced {
		return c.doInRegion(ctx, a)
	}
	err := a.prepare(c)
	c.hub.Lock()
	if c.calls.blocking {
		err = errOverlap
	}
	if err == nil && c.mayDash(a) && c.dash(a) {
		c.hub.Unlock()
		return nil
	}
	k, err := c.begin(a, err)
	if err == nil {
		c.calls.blocking = true
		k.Await(ctx)
		c.calls.blocking = false
		_, err = k.Collect()
	}
	c.hub.Unlock()
	if err != nil {
		return c.reportCause(err)
	}
	return nil
}

// start starts a non-blocking collective.
func (c *Comm) start(a *args) Request {
	if c == nil {
		return Request{handle: request.Settled(errNoComm)}
	}
	err := a.prepare(c)
	c.hub.Lock()
	defer c.hub.Unlock()
	var k *call
	if trace.IsEnabled() {
		k, err = c.beginAsTask(a, err)
	} else {
		k, err = c.begin(a, err)
	}
	if err != nil {
		return Request{handle: request.Settled(err), comm: c}
	}
	return Request{handle: k.Handle(), comm: c}
}

// begin starts a call, unless the communicator refuses it or invalid says what is
// wrong with it. The other ranks would then wait in vain, so that breaks the
// communicator.
func (c *Comm) begin(a *args, invalid error) (*call, error) {
	if c.refusal != nil {
		return nil, c.refusal
	}
	if invalid != nil {
		invalid = fmt.Errorf("%s: %w", a.name(), invalid)
		c.giveUp(invalid)
		return nil, invalid
	}

	cs := &c.calls
	// No call follows one that has failed, so a spare one has a clean record.
	k, ok := cs.spare.Get().(*call)
	if !ok {
		k = &call{comm: c}
		k.Init(c.hub.Engine, &cs.spare, k)
	}
	p := a.plan
	if p == nil {
		if a.onDevice {
			c.beginOnDevice(k, a)
			return k, nil
		}
		p = c.plan(a)
	}
	cs.enter(k, p.signature)
	k.operands = a.operands
	need := p.Scratch * k.elem
	if need > len(k.scratch) {
		k.scratch = make([]byte, max(need, minScratch))
	}
	if need > 0 && a.dashed != (position{}) {
		copy(k.scratch[:need], cs.scratch) // a swap would leave two of the longest ever used
	}

	if c.failure != nil {
		c.breakAll(c.failure)
		return k, nil //nolint:nilerr // the break has made that the call's result
	}
	k.streams = slices.Grow(k.streams[:0], len(p.Streams))[:len(p.Streams)]
	k.running = len(p.Streams) + 1
	for i := range p.Streams {
		s := &k.streams[i]
		s.prepare(k, &p.Streams[i])
		s.rounds, s.skip = s.rounds[a.dashed.round:], a.dashed.step
		s.resume()
	}
	k.running--
	k.settle()
	return k, nil
}

// span returns the memory that a step names.
func (k *call) span(s schedule.Span) []byte {
	return k.area(s.Area)[s.Offset*k.elem:][:s.Len*k.elem]
}

func (k *call) area(a schedule.Area) []byte {
	switch a {
	case schedule.Src:
		return k.src
	case schedule.Dst:
		return k.dst
	}
	return k.scratch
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
	if k.err == nil && (k.average != 0 || k.staged.Len() > 0) && !k.conclude() {
		return
	}
	cs := &k.comm.calls
	if k.active = false; len(cs.active) == 1 {
		cs.active = cs.active[:0]
	} else {
		i := slices.Index(cs.active, k)
		cs.active = slices.Delete(cs.active, i, i+1)
	}
	if k.inquiry != nil {
		k.inquiry.Stop()
	}
	if k.task != nil {
		k.task.End()
		k.task = nil
	}
	if k.bufferLost {
		k.err = fmt.Errorf("%w; %w", k.err, fault.ErrBufferLost)
	}
	k.operands = operands{}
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
		k.comm.giveUp(k.cancellation())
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
