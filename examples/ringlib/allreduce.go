package ringlib

import (
	"context"
	"errors"
	"sync"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

var sum = reduce.For(reduce.Sum, reduce.Float64)

// AllReduce replaces values with their sums over all ranks. It takes 2(n-1) steps
// among n ranks, each of which moves an nth of the data.
func (r *Ring) AllReduce(ctx context.Context, values []float64) error {
	_, err := r.IAllReduce(values).Wait(ctx)
	return err
}

// IAllReduce starts an AllReduce, which then goes on whether or not anybody waits for it.
// Wait for the request before using values or the ring again.
func (r *Ring) IAllReduce(values []float64) endpoint.Request {
	a := r.allReduce
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pending > 0 {
		return endpoint.Completed(errors.New("ringlib: the last IAllReduce has not finished"))
	}
	r.tag++
	a.values, a.step, a.err = values, 0, nil
	a.op = r.scope.StartOperation(a.onCancel)
	a.advance()
	return a.op.Request()
}

// An allReduce is the state of a ring's current all-reduce. The worker's callbacks move it
// from step to step, so it needs no goroutine.
type allReduce struct {
	ring *Ring

	mu      sync.Mutex // callbacks may run before IAllReduce has returned
	op      worker.Operation
	values  []float64
	step    int    // the next to start
	into    []byte // the block that is being received
	pending int    // sends and receives that have not ended
	err     error  // the first failure

	// A method value allocates, so each is made once.
	onSent, onReceived func(endpoint.Status, error)
	onData             func(int, []byte)
	onCancel           func(worker.Operation, error)
}

func newAllReduce(r *Ring) *allReduce {
	a := &allReduce{ring: r}
	a.onSent, a.onReceived, a.onData, a.onCancel = a.sent, a.received, a.add, a.cancel
	return a
}

// advance starts the next step, or completes the operation. In the first n-1 steps each
// block goes once around the ring, and every rank adds to it. In the rest, the finished
// blocks go around again.
func (a *allReduce) advance() {
	r := a.ring
	if a.err != nil || a.step == 2*(r.size-1) {
		a.values, a.into = nil, nil
		a.op.Complete(a.err)
		return
	}
	send := worker.Send{To: r.right, Tag: r.tag, Buffer: a.block(r.before(a.step))}
	if !r.scope.TrySend(&send) {
		a.pending++
		r.scope.ISend(&send).OnDone(a.onSent)
	}

	receive := worker.Receive{Selector: r.fromLeft(), Buffer: a.block(r.before(a.step + 1))}
	a.into, _ = receive.Buffer.Bytes() // a slice is always contiguous
	if a.step < r.size-1 {
		receive.Consume, receive.Len = a.onData, len(a.into)
	}
	a.pending++
	r.scope.IRecv(&receive).OnDone(a.onReceived)
	a.step++
}

// block returns the ith of the n parts of the values.
func (a *allReduce) block(i int) mem.Buffer {
	count, n := len(a.values), a.ring.size
	return mem.Of(a.values[i*count/n : (i+1)*count/n])
}

// add sums a part of a message straight from the lane's memory. It runs under the worker's
// lock, so it must not take a.mu; a.into does not change while the receive is pending.
func (a *allReduce) add(offset int, data []byte) { sum(a.into[offset:], a.into[offset:], data) }

func (a *allReduce) sent(_ endpoint.Status, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended(err)
}

func (a *allReduce) received(status endpoint.Status, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil && status.Len != len(a.into) {
		err = a.ring.wrongLength(status.Len, len(a.into))
	}
	a.ended(err)
}

// ended counts a send or a receive as over. Even after a failure, the operation completes
// only when both are, since until then they may use the values.
func (a *allReduce) ended(err error) {
	if err != nil {
		a.fail(err)
	}
	a.pending--
	if a.pending == 0 {
		a.advance()
	}
}

func (a *allReduce) cancel(op worker.Operation, cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if op == a.op && a.pending > 0 { // otherwise it has completed meanwhile
		a.fail(cause)
	}
}

func (a *allReduce) fail(err error) {
	if a.err == nil {
		a.err = a.ring.fail("AllReduce", err)
	}
}
