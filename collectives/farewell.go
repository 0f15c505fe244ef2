package collectives

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/tagmatch"
)

// A communicator that shares its worker cannot close by closing the connections.
// It waits for its sends, and then says farewell to each rank that it has a
// connection with. A notice arrives after all that went before it, so the answer
// confirms the messages too.

// flush is Close for such a communicator. It takes the lock itself.
func (c *Comm) flush(ctx context.Context) error {
	c.hub.Lock()
	var sends []request.Handle
	for _, conn := range c.conns {
		if conn != nil {
			sends = append(sends, conn.Sends(c.base, contextMask)...)
		}
	}
	c.hub.Unlock()
	for _, send := range sends {
		select {
		case <-send.Done():
		case <-ctx.Done():
			return c.abandonFlush(fmt.Errorf("a send is still waiting for its receive: %w", fault.Ended(ctx)))
		}
	}

	var errs []error
	for rank, conn := range c.sayFarewell() {
		select {
		case <-c.farewells[rank]:
		case <-conn.Context().Done():
			if err := context.Cause(conn.Context()); errors.Is(err, fault.ErrPeerFailed) && conn.Lane() != "" {
				errs = append(errs, err)
			}
		case <-ctx.Done():
			return c.abandonFlush(fmt.Errorf("rank %d has not confirmed what was sent: %w", rank, fault.Ended(ctx)))
		}
	}
	return fault.Join(errs...)
}

func (c *Comm) abandonFlush(err error) error {
	c.hub.Lock()
	defer c.hub.Unlock()
	c.giveUp(fault.As(fault.ErrAborted, fmt.Errorf("closing: %w", err)))
	return err
}

// sayFarewell returns the connections whose answers are due, by rank. It takes
// the lock itself.
func (c *Comm) sayFarewell() map[int]*peer.Conn {
	c.hub.Lock()
	defer c.hub.Unlock()
	body, due := notice{kind: farewell, comm: c.context()}.marshal(), map[int]*peer.Conn{}
	c.farewells = map[int]chan struct{}{}
	for rank, m := range c.members {
		conn := c.hub.Conn(c.world.members[m].id)
		if conn == nil || rank == c.rank {
			continue
		}
		if c.conns[rank] != nil && !c.leftOut(rank) {
			c.farewells[rank], due[rank] = make(chan struct{}, 1), conn
		}
		conn.Notify(body)
	}
	c.hub.HandOff()
	return due
}

func (w *world) onFarewell(n notice, sender int, from *peer.Conn) {
	from.Notify(notice{kind: farewellHeard, comm: n.comm}.marshal())
	_, retired := w.retired[n.comm]
	if c := w.comm(n.comm); c != nil {
		c.hearFarewell(sender)
	} else if left := w.news.left; !retired && len(left) < maxRemembered && !slices.Contains(left[n.comm], sender) {
		left[n.comm] = append(left[n.comm], sender)
	}
}

func (w *world) onFarewellHeard(n notice, from *peer.Conn) {
	if c := w.byContext[n.comm]; c != nil {
		select {
		case c.farewells[c.ranks[from.Peer()]] <- struct{}{}:
		default:
		}
	}
}

// onGreeting repeats news of a communicator for a rank that had no connection to
// hear it on: the ranks that would have passed it on may all have closed. A break
// says more than a farewell.
func (w *world) onGreeting(n notice, from *peer.Conn) {
	_, retired := w.retired[n.comm]
	if c := w.comm(n.comm); c != nil {
		c.brief(from)
	}
	if news, ok := w.agreements.missed[n.call]; ok {
		from.Notify(news.marshal())
	} else if news, ok := w.news.broken[n.comm]; ok {
		from.Notify(news.marshal())
	} else if news, ok := w.news.absent[n.call]; ok {
		from.Notify(news.marshal())
	} else if c := w.byContext[n.comm]; retired && (c == nil || c.farewells != nil) {
		from.Notify(notice{kind: farewell, comm: n.comm}.marshal())
	}
}

// hearFarewell notes that one of the world's ranks has closed the communicator.
func (c *Comm) hearFarewell(member int) {
	rank := slices.Index(c.members, member)
	if rank < 0 {
		return
	}
	if c.left == nil {
		c.left = map[int]bool{}
	}
	c.left[rank] = true
	c.postedNamed(rank)
	c.regroup()
	if c.usesAnySource {
		c.keepWatch()
	}
}

// postedNamed fails the unmatched receives that name a rank, if it has left.
func (c *Comm) postedNamed(rank int) {
	if !c.left[rank] {
		return
	}
	id := c.world.members[c.members[rank]].id
	c.hub.FailReceives(func(sel tagmatch.Selector) bool {
		source, _ := sel.Source()
		return source == id && peer.Within(sel, c.base, contextMask)
	}, &RankError{Rank: rank, Err: fault.Newf(fault.ErrPeerClosed, "it has closed the communicator")})
}

// Refuses implements peer.Tenant.
func (w *world) Refuses(tag uint64) bool {
	_, retired := w.retired[contextOf(tag)]
	return retired
}

// Lost implements peer.Tenant. A collective's loss is its own error.
func (w *world) Lost(tag uint64, err error) {
	if c := w.byContext[contextOf(tag)]; c != nil && c.loss == nil && tag&collectiveBit == 0 {
		c.loss = err
	}
}
