package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
)

// A closing is the first call of Close, as later calls and Abort see it.
type closing struct {
	last      bool // it closes the worker
	since     time.Time
	interrupt context.CancelFunc
	done      chan struct{}
	err       error // guarded by the job's lock, and final once done is closed
}

// Close releases the communicator. It waits for this rank's sends, but not for
// other ranks to close: if it returns nil, they have received or hold all that
// it sent. Receives that are still unmatched fail, and collectives that are still
// under way are cancelled. Communicators that were split from one another close in
// any order. Later calls wait for the first and return its result.
// After Abort there is nothing to close, and it returns nil.
func (c *Comm) Close(ctx context.Context) error {
	if c == nil {
		return errNoComm
	}
	c.job.lock()
	if c.closed {
		first := c.closing
		c.job.unlock()
		if first == nil {
			return nil
		}
		return first.wait(ctx)
	}
	if len(c.executor.active) > 0 {
		c.giveUp(fmt.Errorf("it closed during %v: %w", c.executor.active[0], errClosed))
	}
	last := c.leave(errClosed)
	if last {
		c.writeOffTheDead()
	}
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	cl := &closing{last: last, since: time.Now(), interrupt: interrupt, done: make(chan struct{})}
	c.closing = cl
	c.job.unlock()

	var err error
	if last {
		err = c.job.closeWorker(ctx)
	} else {
		err = c.flush(ctx)
	}
	err = cmp.Or(err, c.gpus.awaitRelease(ctx))
	lost, _ := c.sendErrors(ctx)

	c.job.lock()
	defer c.job.unlock()
	delete(c.job.byContext, c.context)
	if !c.lossKnown {
		err = cmp.Or(err, lost)
	}
	if err != nil && cl.err == nil {
		cl.err = fmt.Errorf("closing the communicator: %w", c.attributeToDeath(c.byRank(err)))
	}
	close(cl.done)
	return cl.err
}

func (cl *closing) wait(ctx context.Context) error {
	select {
	case <-cl.done:
	case <-ctx.Done():
	}
	if !cl.finished() {
		return fmt.Errorf("another call is still closing the communicator: %w", fault.Ended(ctx))
	}
	return cl.err
}

func (cl *closing) finished() bool {
	select {
	case <-cl.done:
		return true
	default:
		return false
	}
}

// Abort breaks the communicator for every rank and releases it, without waiting
// for any of them. Their operations fail with a [*RankError] that names this rank,
// matches endpoint.ErrAborted and has cause's text. A Close that is still waiting
// fails likewise, and ranks that are still connected see their connections aborted.
func (c *Comm) Abort(cause error) {
	if c == nil {
		return
	}
	if cause == nil {
		cause = errors.New("no cause was given")
	}
	aborted := &RankError{Rank: c.rank, Err: fmt.Errorf("%w: %w", endpoint.ErrAborted, cause)}
	c.job.lockUpToDate() // so that the news of a death goes first
	if cl := c.closing; cl != nil && !cl.finished() && cl.err == nil {
		cl.err = fmt.Errorf("closing the communicator: %w", aborted)
		c.job.unlock()
		if cl.last {
			c.job.abort(cause)
		}
		cl.interrupt() // it may be waiting for a wire-up rather than a connection
		<-cl.done
		return
	}
	if c.closed {
		c.job.unlock()
		return
	}
	c.breakAll(aborted)
	last := c.leave(c.refusal)
	delete(c.job.byContext, c.context)
	if last {
		c.job.spread(notice{kind: exiting})
	}
	c.job.unlock()
	if last {
		c.job.abort(cause)
	}
}

// leave takes the communicator out of its job, and reports whether it was the
// last. If not, the worker lives on, so what was meant for this one is refused.
func (c *Comm) leave(refusal error) (last bool) {
	j := c.job
	if c.agreement != nil {
		c.agreement.abandon(refusal)
	}
	c.closed, c.refusal = true, refusal
	c.gpus.stop()
	j.comms = slices.DeleteFunc(j.comms, func(open *Comm) bool { return open == c })
	last = len(j.comms) == 0
	if !last || c.broken != nil {
		c.discardMessages()
	}
	return last
}

// discardMessages is for a communicator that will never receive again.
func (c *Comm) discardMessages() {
	c.job.retired[c.context] = struct{}{}
	for _, scope := range c.scopes() {
		scope.Discard(c.refusal)
	}
}
