package collectives

import (
	"context"
	"errors"
	"time"

	"github.com/tagwire/tagwire/endpoint"
)

const (
	// deathGrace is how long collectives that are under way get to finish after
	// a rank has died, which it may have done after playing its whole part.
	deathGrace = 250 * time.Millisecond
	// maxRemembered bounds the news that is kept about communicators other than
	// this rank's own.
	maxRemembered = 1 << 16
)

// news is what a world has heard about communicators, its own or not. It keeps a
// notice from being passed on twice.
type news struct {
	broken    map[uint64]notice
	absent    map[uint64]notice // by origin
	inquiries map[topic]*inquest
	left      map[uint64][]int // ranks that closed a communicator before this one had made it
}

func newNews() news {
	return news{map[uint64]notice{}, map[uint64]notice{}, map[topic]*inquest{}, map[uint64][]int{}}
}

// onNotice is the callback for a notice.
func (w *world) onNotice(from *endpoint.Endpoint, body []byte) {
	w.lock()
	defer w.unlock()
	w.later(func() {
		n, ok := parseNotice(body)
		sender, known := w.ranks[from.Peer()]
		if !ok || !known || int(n.rank) >= len(w.members) {
			return
		}
		if n.kind == typeName { // a dead rank's messages can still be received
			w.members[sender].onTypeName(n)
			return
		}
		if w.members[sender].death != nil {
			w.onGhost(n, sender, from)
			return
		}
		if len(w.comms) == 0 && n.kind < farewell {
			return
		}
		switch n.kind {
		case farewell:
			w.onFarewell(n, sender, from)
		case farewellHeard:
			w.onFarewellHeard(n, from)
		case greeting:
			w.onGreeting(n, from)
		case died:
			if n.class&mayBeAlive == 0 {
				w.confirmExit(int(n.rank))
			}
			w.bury(int(n.rank), n.err())
		case broke:
			w.onBroke(n)
		case inquiry:
			w.onInquiry(n)
		case lagging:
			w.onLagging(n)
		case absent:
			w.onAbsent(n)
		case shrink:
			w.onShrink(n, sender, from)
		case abstain:
			w.onAbstain(n, sender)
		case unreachable:
			w.onUnreachable(n)
		case exiting:
			if !w.mayBeTakenForDead() {
				w.confirmExit(sender)
			}
		}
	})
}

// onEnd is the callback for the end of an endpoint.
func (w *world) onEnd(conn *endpoint.Endpoint) {
	w.lock()
	defer w.unlock()
	w.later(func() {
		rank, known := w.ranks[conn.Peer()]
		if !known || len(w.comms) == 0 {
			return
		}
		err := withoutPeer(context.Cause(conn.Context()))
		if w.endProvesExit(conn) {
			w.confirmExit(rank)
		}
		w.members[rank].parting = err
		// A rank that was never reached may well have closed.
		if linked(conn) && errors.Is(err, endpoint.ErrPeerFailed) {
			w.bury(rank, err)
		}
		for _, c := range w.comms {
			c.regroup()
			c.watchSenders()
		}
	})
}

// bury acts on the death of a rank.
func (w *world) bury(rank int, err error) {
	m := &w.members[rank]
	if rank == w.rank {
		w.castOut(err)
		return
	}
	if m.death != nil {
		return
	}
	m.death = err
	w.spread(w.obituary(rank))
	w.watchForExit(rank)
	if conn, ok := w.worker.Endpoint(m.id); ok && !linked(conn) {
		conn.Fail(err)
	}
	for _, c := range w.comms {
		if ours, member := c.ranks[m.id]; member {
			c.lose(&RankError{Rank: ours, Err: err})
			c.regroup()
		}
	}
}

// lose acts on the death of one of the communicator's ranks, unless that rank had
// closed it.
func (c *Comm) lose(err *RankError) {
	if c.left[err.Rank] {
		return
	}
	c.noteDeath(err)
	if c.failure != nil {
		return
	}
	c.failure = err
	if errors.Is(err, endpoint.ErrAborted) {
		c.breakAll(err)
		return
	}
	c.failAnySource(err)
	if len(c.calls.active) > 0 {
		time.AfterFunc(deathGrace, func() {
			c.world.lock()
			defer c.world.unlock()
			if len(c.calls.active) > 0 {
				c.breakAll(err)
			}
		})
	}
}

// comm returns one of this rank's open communicators, or nil.
func (w *world) comm(context uint64) *Comm {
	if c := w.byContext[context]; c != nil && !c.closed {
		return c
	}
	return nil
}

// applyNews tells a new communicator what its world had heard before.
func (c *Comm) applyNews() {
	if n, broken := c.world.news.broken[c.context]; broken {
		c.hearBroke(n)
	}
	if n, heard := c.world.news.absent[c.origin]; heard {
		c.hearAbsent(n)
	}
	for _, m := range c.world.news.left[c.context] {
		c.hearFarewell(m)
	}
	delete(c.world.news.left, c.context)
	for rank, m := range c.members {
		if err := c.world.members[m].death; err != nil {
			c.lose(&RankError{Rank: rank, Err: err})
		}
	}
	c.regroup()
}
