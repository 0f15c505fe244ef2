package collectives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/worker"
)

// A communicator that shares its worker cannot close by closing the connections.
// It waits for its sends, and then says farewell to each rank that it has a
// connection with. A notice arrives after all that went before it, so the answer
// confirms the messages too.

// flush is Close for such a communicator. It takes the lock itself.
func (c *Comm) flush(ctx context.Context) error {
	if _, late := c.sendErrors(ctx); late != nil {
		return c.abandonFlush(late)
	}

	var errs []error
	for rank, conn := range c.sayFarewell() {
		select {
		case <-c.farewells[rank]:
		case <-conn.Context().Done():
			if err := context.Cause(conn.Context()); errors.Is(err, endpoint.ErrPeerFailed) && linked(conn) {
				errs = append(errs, err)
			}
		case <-ctx.Done():
			return c.abandonFlush(fmt.Errorf("rank %d has not confirmed what was sent: %w", rank, fault.Ended(ctx)))
		}
	}
	return fault.Join(errs...)
}

// sendErrors waits for the sends that are pending. It returns the error of the first that
// has ever been lost, and that of running out of time. It needs no lock.
func (c *Comm) sendErrors(ctx context.Context) (lost, late error) {
	for _, scope := range [...]*worker.Scope{c.messages, c.library} {
		err := scope.Flush(ctx)
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return lost, err
		}
		lost = cmp.Or(lost, err)
	}
	return lost, nil
}

func (c *Comm) abandonFlush(err error) error {
	c.job.lock()
	defer c.job.unlock()
	c.giveUp(fault.As(endpoint.ErrAborted, fmt.Errorf("closing: %w", err)))
	return err
}

// sayFarewell returns the connections whose answers are due, by rank. It takes
// the lock itself.
func (c *Comm) sayFarewell() map[int]*endpoint.Endpoint {
	c.job.lock()
	defer c.job.unlock()
	body, due := notice{kind: farewell, comm: c.context}.marshal(), map[int]*endpoint.Endpoint{}
	c.farewells = map[int]chan struct{}{}
	for rank, m := range c.members {
		conn, connected := c.job.worker.Endpoint(c.job.members[m].id)
		if !connected || rank == c.rank {
			continue
		}
		if c.endpoints[rank].Load() != nil && !c.leftOut(rank) {
			c.farewells[rank], due[rank] = make(chan struct{}, 1), conn
		}
		_ = c.job.notices.Notify(conn, body) // the arguments are valid
	}
	return due
}

func (j *job) onFarewell(n notice, sender int, from *endpoint.Endpoint) {
	j.notify(from, notice{kind: farewellHeard, comm: n.comm})
	_, retired := j.retired[n.comm]
	if c := j.comm(n.comm); c != nil {
		c.hearFarewell(sender)
	} else if left := j.news.left; !retired && len(left) < maxRemembered && !slices.Contains(left[n.comm], sender) {
		left[n.comm] = append(left[n.comm], sender)
	}
}

func (j *job) onFarewellHeard(n notice, from *endpoint.Endpoint) {
	if c := j.byContext[n.comm]; c != nil {
		select {
		case c.farewells[c.ranks[from.Peer()]] <- struct{}{}:
		default:
		}
	}
}

// onGreeting repeats news of a communicator for a rank that had no connection to
// hear it on: the ranks that would have passed it on may all have closed. A break
// says more than a farewell.
func (j *job) onGreeting(n notice, from *endpoint.Endpoint) {
	_, retired := j.retired[n.comm]
	if c := j.comm(n.comm); c != nil {
		c.brief(from)
	}
	if news, ok := j.agreements.missed[n.call]; ok {
		j.notify(from, news)
	} else if news, ok := j.news.broken[n.comm]; ok {
		j.notify(from, news)
	} else if news, ok := j.news.absent[n.call]; ok {
		j.notify(from, news)
	} else if c := j.byContext[n.comm]; retired && (c == nil || c.farewells != nil) {
		j.notify(from, notice{kind: farewell, comm: n.comm})
	}
}

// hearFarewell notes that one of the job's ranks has closed the communicator.
func (c *Comm) hearFarewell(member int) {
	rank := slices.Index(c.members, member)
	if rank < 0 {
		return
	}
	if c.left == nil {
		c.left = map[int]bool{}
	}
	c.left[rank] = true
	gone := &RankError{Rank: rank, Err: fault.Newf(endpoint.ErrPeerClosed, "it has closed the communicator")}
	for _, scope := range c.scopes() {
		scope.EndSource(c.job.members[member].id, gone)
	}
	c.regroup()
	c.watchSenders()
}
