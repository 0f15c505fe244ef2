package collectives

import (
	"context"
	"errors"
	"fmt"
	"runtime/trace"
	"slices"
	"time"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/worker"
)

var errOverlap = errors.New("another goroutine is in a blocking collective on this communicator, so the order of the two is unknown: use the non-blocking forms, or a communicator each")

const (
	// minScratch is enough that Go aligns it for any element.
	minScratch = 64
	// maxSpareCalls bounds the finished calls that a communicator keeps to use again.
	maxSpareCalls = 1 << 15
)

// calls is a communicator's record of its collectives.
type executor struct {
	begun    uint64 // the number of the last; the first is 1
	last     signature
	active   []*call
	spare    []*call
	blocking bool // a goroutine is waiting in a blocking one
}

func (e *executor) describeLast() string {
	if e.begun == 0 {
		return "has called no collective on this communicator"
	}
	return fmt.Sprintf("its last collective was %v (number %d)", e.last, e.begun)
}

// A call is one collective on one rank. It fails only by breaking the
// communicator, which cancels its steps.
type call struct {
	comm      *Comm
	signature signature
	number    uint64
	operands
	scratch []byte
	device  *deviceCall // nil unless it is on device memory

	// operation is zero while the call is being begun. Many short calls never need one.
	operation worker.Operation
	task      *trace.Task // nil unless it is non-blocking and was started during a trace
	blocking  bool
	// mayWatch is set while the caller, who would otherwise wait, is doing the steps of a short plan.
	mayWatch bool

	streams       []*stream // those beyond the plan's are kept to use again
	running       int       // streams that have not ended
	pending       int       // sends and receives under way
	finishedBytes int       // bytes of dst
	active        bool
	succeeded     bool

	failed     bool  // it is to start no more steps
	err        error // its result, set when the communicator breaks if not before
	cancelled  error
	bufferLost bool
	queryTimer *time.Timer

	onCancel func(worker.Operation, error) // k.cancel, bound once
	onTurn   func()                        // k.finishResult as a callback, bound once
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
	c.job.lock()
	if c.executor.blocking {
		err = errOverlap
	}
	k, err := c.begin(a, err, true)
	if k == nil {
		c.job.unlock()
	} else {
		request := k.operation.Request()
		c.job.unlock()
		_, err = request.Wait(ctx)
	}
	if err != nil {
		return c.reportCause(err)
	}
	return nil
}

// start starts a non-blocking collective.
func (c *Comm) start(a *args) Request {
	if c == nil {
		return Request{request: endpoint.Completed(errNoComm)}
	}
	err := a.prepare(c)
	c.job.lock()
	defer c.job.unlock()
	task := startTask(a)
	k, err := c.begin(a, err, false)
	if k == nil {
		endTask(task)
		return Request{request: endpoint.Completed(err), comm: c}
	}
	k.task = task
	return Request{request: k.operation.Request(), comm: c}
}

// begin starts a call. It returns the call if that is under way, and otherwise its result.
// invalid says what is wrong with the arguments, if anything. The other ranks would then
// wait in vain, so that breaks the communicator.
func (c *Comm) begin(a *args, invalid error, blocking bool) (*call, error) {
	if c.refusal != nil {
		return nil, c.refusal
	}
	if invalid != nil {
		invalid = fmt.Errorf("%s: %w", a.name(), invalid)
		c.giveUp(invalid)
		return nil, invalid
	}

	p := a.plan
	if p == nil && !a.onDevice {
		p = c.planner.plan(a)
	}
	var k *call
	if a.onDevice {
		k = c.newCall(newSignature(a, schedule.Auto))
	} else {
		k = c.newCall(p.signature)
	}
	switch {
	case c.rankFailure() != nil:
		c.breakAll(c.rankFailure())
	case a.onDevice:
		k.beginOnDevice(a)
	default:
		k.operands = a.operands
		if need := p.Scratch * k.elem; need > len(k.scratch) {
			k.scratch = make([]byte, max(need, minScratch))
		}
		k.mayWatch = blocking && p.short
		k.run(p.Plan)
		k.mayWatch = false
	}
	if !k.active {
		return nil, k.err
	}
	k.operation, k.blocking = c.collectives.StartOperation(k.onCancel), blocking
	c.executor.blocking = c.executor.blocking || blocking
	return k, nil
}

// newCall returns an active call with the next number.
func (c *Comm) newCall(s signature) (k *call) {
	e := &c.executor
	if last := len(e.spare) - 1; last >= 0 {
		k, e.spare = e.spare[last], e.spare[:last]
	} else {
		k = &call{comm: c}
		k.onCancel, k.onTurn = k.cancel, c.job.locked(k.finishResult)
	}
	e.begun++
	e.last, e.active = s, append(e.active, k)
	k.signature, k.number, k.active, k.succeeded, k.finishedBytes = s, e.begun, true, false, 0
	return k
}

// run carries out a plan.
func (k *call) run(p *schedule.Plan) {
	for len(k.streams) < len(p.Streams) {
		k.streams = append(k.streams, newStream(k))
	}
	k.running = len(p.Streams) + 1 // so that the plan cannot end before all have begun
	for i := range p.Streams {
		k.streams[i].begin(&p.Streams[i])
	}
	k.streamEnded()
}

func (k *call) streamEnded() {
	k.running--
	switch {
	case k.running > 0 || k.failed:
	case k.device != nil:
		k.device.afterPlan()
	case k.average != 0 || k.staged.Len() > 0:
		k.finishResult()
	default:
		k.succeed()
	}
}

// finishResult turns sums into averages and unpacks a staged result. It does a piece at a time,
// so that messages move in between and the call can be cancelled.
func (k *call) finishResult() {
	if k.failed {
		return
	}
	piece := k.dst[k.finishedBytes:min(k.finishedBytes+workPerTurn, len(k.dst))]
	if k.average != 0 {
		_ = reduce.Divide(k.average, piece, k.comm.Size()) // the type and the divisor are valid
	}
	if k.staged.Len() > 0 {
		k.staged.CopyIn(piece, k.finishedBytes)
	}
	k.finishedBytes += len(piece)
	if k.finishedBytes < len(k.dst) {
		k.comm.collectives.Schedule(k.onTurn)
	} else {
		k.succeed()
	}
}

func (k *call) succeed() {
	k.succeeded = true
	k.endIfDone()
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

// fail follows the failure of a step. News that has already come may give a better reason,
// so the communicator breaks only after that has been heard.
func (k *call) fail(err error) {
	if k.failed {
		return
	}
	k.failed = true
	c := k.comm
	breakComm := c.job.locked(func() {
		// A rank that has left or cancelled may have done so because of a death.
		if failure := c.rankFailure(); failure != nil && !errors.Is(err, ErrMismatch) {
			err = failure
		}
		c.breakAll(c.byRank(err))
	})
	if k.device != nil && errors.Is(err, endpoint.ErrAborted) {
		// A sender whose device has failed withdraws its message just before it says why.
		time.AfterFunc(failureGrace, breakComm)
		return
	}
	c.collectives.Schedule(breakComm)
}

// setBroken gives the call its result, when the communicator has broken.
func (k *call) setBroken() {
	k.failed = true
	if k.cancelled != nil {
		k.err = k.cancellation()
	} else {
		k.err = fmt.Errorf("%v: %w", k, k.comm.broken)
	}
}

// endIfDone completes the call if it has a result and no step is under way.
func (k *call) endIfDone() {
	if !k.active || k.pending > 0 || k.err == nil && !k.succeeded {
		return
	}
	e := &k.comm.executor
	k.active, k.operands = false, operands{}
	if len(e.active) == 1 {
		e.active = e.active[:0]
	} else {
		i := slices.Index(e.active, k)
		e.active = slices.Delete(e.active, i, i+1)
	}
	if k.operation != (worker.Operation{}) {
		k.complete()
	}
	if k.err == nil && k.device == nil && len(e.spare) < maxSpareCalls {
		e.spare = append(e.spare, k)
	}
}

// complete gives the result to whoever has the call's request.
func (k *call) complete() {
	if k.blocking {
		k.comm.executor.blocking = false
	}
	if k.queryTimer != nil {
		k.queryTimer.Stop()
	}
	if k.bufferLost {
		k.err = fmt.Errorf("%w; %w", k.err, endpoint.ErrBufferLost)
	}
	endTask(k.task)
	k.operation.Complete(k.err)
	k.operation, k.task, k.queryTimer, k.cancelled = worker.Operation{}, nil, nil, nil
}

// cancel is the callback for the cancelling of an operation that was the call's.
func (k *call) cancel(operation worker.Operation, cause error) {
	k.comm.job.lock()
	defer k.comm.job.unlock()
	if operation != k.operation || k.err != nil {
		return
	}
	k.cancelled = cause
	if errors.Is(cause, context.DeadlineExceeded) {
		k.query()
	} else {
		k.comm.giveUp(k.cancellation())
	}
}

// awaited returns the ranks with which a step is under way.
func (k *call) awaited() (ranks []int) {
	for _, s := range k.streams {
		for _, t := range s.transfers {
			if t.pending {
				ranks = append(ranks, t.step.Peer)
			}
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}
