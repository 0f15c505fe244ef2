package collectives

import (
	"context"
	"errors"
	"fmt"
	"runtime/trace"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
)

var errShrunk = errors.New("this rank has called Shrink on the communicator before: only one that Shrink returned can be shrunk again")

// Shrink makes a communicator of the ranks that are left, in their old order. It
// works whether or not c is broken, and waits until every rank has called it,
// failed or closed c. All ranks on which it succeeds get the same ranks, whatever
// fails meanwhile. One that fails during the call may be among them: the new
// communicator then reports it, and can be shrunk in turn.
//
// A missing rank may be alive, unless it has said that it is leaving or a rank on its own
// host has seen it exit. Of the ranks that may be alive Shrink needs more than half, or
// half with the lowest among them. So it fails, with an error that matches
// endpoint.ErrAborted and endpoint.ErrPeerFailed, on a rank that wakes to find itself given
// up for dead, and on the smaller side of a network that drops or resets connections.
//
// A rank calls Shrink once on c, and must still close or abort c, which it may do at
// once. If a rank has died or Shrink fails, it breaks c, and so wakes the ranks
// that are waiting for something else. Otherwise c stays usable.
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	if c == nil {
		return nil, errNoComm
	}
	defer trace.StartRegion(ctx, tracePrefix+"Shrink").End()
	a, err := c.beginShrink()
	if err == nil {
		a.await(ctx)
		err = a.err
	}
	if err != nil {
		return nil, fmt.Errorf("shrinking: %w", err)
	}
	return a.shrunk, nil
}

// beginShrink takes the lock itself.
func (c *Comm) beginShrink() (*agreement, error) {
	c.job.lockUpToDate()
	defer c.job.unlock()
	if c.closed {
		return nil, c.refusal
	}
	a := c.agree()
	if a.joined {
		return nil, errShrunk
	}
	a.join()
	c.renewShrinkInquiry()
	return a, nil
}

// await returns once the agreement has a result. It takes the lock itself.
func (a *agreement) await(ctx context.Context) {
	select {
	case <-a.done:
		return
	case <-ctx.Done():
	}

	c := a.comm
	c.job.lock()
	defer c.job.unlock()
	if !a.over() && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.job.onInquiry(notice{kind: inquiry, comm: c.context, call: shrinkNumber})
		awaited := a.machine.Awaited()
		c.job.unlock()
		select {
		case <-a.done:
		case <-time.After(inquiryLimit):
		}
		c.job.lock()
		a.abandon(c.cancellation("Shrink", shrinkNumber, awaited, fault.Ended(ctx)))
	}
	a.abandon(c.cancellation("Shrink", shrinkNumber, a.machine.Awaited(), fault.Ended(ctx)))
}

// leftOut reports whether Shrink has made a communicator without a rank.
func (c *Comm) leftOut(rank int) bool {
	a := c.agreement
	return a != nil && a.shrunk != nil && c.Translate(rank, a.shrunk) == NoRank
}

// writeOffTheDead keeps the Close of a job's last communicator from waiting for,
// or reporting, failed ranks that are no concern of that communicator.
func (c *Comm) writeOffTheDead() {
	for _, m := range c.job.members {
		rank, member := c.ranks[m.id]
		if conn, ok := c.job.worker.Endpoint(m.id); ok && m.death != nil && (!member || c.leftOut(rank)) {
			conn.Fail(m.death)
		}
	}
}
