package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
)

// A closing is the state of the first call of Close. Later calls and Abort wait for it.
type closing struct {
	last      bool // it closes the worker
	since     time.Time
	interrupt context.CancelFunc
	done      chan struct{}
	acks      map[int]chan struct{} // by member: gets a value when the member answers the leave notice
	err       error                 // guarded by the job's lock, and final once done is closed
}

// Close releases the communicator. It waits for this rank's sends, but not for
// other ranks to close: if it returns nil, they have received or hold all that
// it sent. Receives that are still unmatched fail, and collectives that are still
// under way are cancelled. Communicators that were split from one another close in
// any order. Later calls wait for the first and return its result.
// After Abort there is nothing to close, and it returns nil. A [Window] that is still open
// can no longer be reached, and keeps its memory until its own Close.
func (c *Comm) Close(ctx context.Context) error {
	if c == nil {
		return errNoComm
	}
	c.job.lockUpToDate() // so that notices that have come are passed on first
	if c.closed {
		first := c.closing
		c.job.unlock()
		if first == nil {
			return nil
		}
		return first.wait(ctx)
	}
	if len(c.executor.active) > 0 {
		c.giveUp(fmt.Errorf("it closed during %v: %w", c.executor.oldestFirst()[0], errClosed))
	}
	last := c.markClosed(errClosed)
	if last {
		c.job.input(c.group.DisconnectFailed)
	}
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	cl := &closing{last: last, since: time.Now(), interrupt: interrupt, done: make(chan struct{})}
	c.closing = cl
	c.job.unlock()

	c.disconnectWindows(ctx)
	var err error
	if last {
		c.closeLeftOut(ctx)
		err = c.job.close(ctx)
	} else {
		err = c.leaveOpenWorker(ctx)
	}
	err = cmp.Or(err, c.gpus.awaitRelease(ctx))
	lost, _ := c.scopes.flush(ctx)

	c.job.lock()
	defer c.job.unlock()
	delete(c.job.comms, c.group.Context)
	if c.shrinking == nil || !c.shrinking.leftOut {
		err = cmp.Or(err, lost)
	}
	if err != nil && cl.err == nil {
		cl.err = fmt.Errorf("closing the communicator: %w", c.attributeToDeath(c.withRanks(err)))
	}
	close(cl.done)
	return cl.err
}

// closeLeftOut closes the endpoints to the members that a Shrink has left out, so that the worker's
// close does not report them. Such a member may have died without this rank having noticed yet, or
// may only have closed, and so must not be disconnected. It takes the lock itself.
func (c *Comm) closeLeftOut(ctx context.Context) {
	var endpoints []*endpoint.Endpoint
	c.job.lock()
	for _, member := range c.job.membership.Removed() {
		id := c.job.members[member].id
		_, isRank := c.ranks[id]
		if e, ok := c.job.worker.Endpoint(id); ok && !isRank {
			endpoints = append(endpoints, e)
		}
	}
	c.job.unlock()
	for _, e := range endpoints {
		_ = e.Close(ctx) // nothing that this communicator has sent can be lost with it
	}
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
	c.job.lockUpToDate() // so that the notice of a death is sent first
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
	last := c.markClosed(c.refusal)
	delete(c.job.comms, c.group.Context)
	if last {
		c.job.input(c.job.membership.AnnounceExit)
	}
	c.job.unlock()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	c.disconnectWindows(now)
	if last {
		c.job.abort(cause)
	}
}

// markClosed refuses further operations, and reports whether this was the job's last open
// communicator. If it was not, the worker stays open, so this one's messages are discarded.
func (c *Comm) markClosed(refusal error) (last bool) {
	c.job.input(func() { c.group.Close(refusal) })
	c.closed, c.refusal = true, refusal
	c.growing.interrupt(refusal)
	c.gpus.stop()
	c.windows.refuse(refusal)
	last = c.job.membership.Stopped()
	if !last || c.broken != nil {
		c.scopes.discard(refusal)
	}
	return last
}

// leaveOpenWorker is Close for a communicator whose endpoints others still use. It waits for its
// sends, sends a leave notice, and waits for the answers. It takes the lock itself.
func (c *Comm) leaveOpenWorker(ctx context.Context) error {
	_, late := c.scopes.flush(ctx)
	if late != nil {
		return c.abandonClose(late)
	}

	var errs []error
	for rank, e := range c.announceLeave() {
		select {
		case <-c.closing.acks[c.members[rank]]:
		case <-e.Context().Done():
			if err := context.Cause(e.Context()); errors.Is(err, endpoint.ErrPeerFailed) && hasConnected(e) {
				errs = append(errs, err)
			}
		case <-ctx.Done():
			return c.abandonClose(fmt.Errorf("rank %d has not confirmed what was sent: %w", rank, fault.Ended(ctx)))
		}
	}
	return fault.Join(errs...)
}

// announceLeave returns, by rank, the endpoints on which answers are due. It takes the lock itself.
func (c *Comm) announceLeave() map[int]*endpoint.Endpoint {
	c.job.lock()
	defer c.job.unlock()
	due := map[int]*endpoint.Endpoint{}
	c.closing.acks = map[int]chan struct{}{}
	for _, rank := range c.group.AnnounceLeave() {
		if e, ok := c.existingEndpoint(rank); ok {
			due[rank], c.closing.acks[c.members[rank]] = e, make(chan struct{}, 1)
		}
	}
	c.job.applyOutputs()
	return due
}

func (cl *closing) onAck(member int) {
	select {
	case cl.acks[member] <- struct{}{}:
	default:
	}
}

// abandonClose breaks the communicator, and returns err. It takes the lock itself.
func (c *Comm) abandonClose(err error) error {
	c.job.lock()
	defer c.job.unlock()
	c.giveUp(fault.As(endpoint.ErrAborted, fmt.Errorf("closing: %w", err)))
	return err
}
