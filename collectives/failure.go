package collectives

import (
	"context"
	"errors"
	"time"

	"github.com/tagwire/tagwire/endpoint"
)

const (
	// failureGrace is how long collectives that are under way get to finish after
	// a rank has died, which it may have done after playing its whole part.
	failureGrace = 250 * time.Millisecond
	// maxRemembered bounds the news that is kept about communicators other than
	// this rank's own.
	maxRemembered = 1 << 16
)

// news is what a job has heard about communicators, its own or not. It keeps a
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
func (j *job) onNotice(from *endpoint.Endpoint, body []byte) {
	j.lock()
	defer j.unlock()
	j.later(func() {
		n, ok := parseNotice(body)
		sender, known := j.ranks[from.Peer()]
		if !ok || !known || int(n.rank) >= len(j.members) {
			return
		}
		if n.kind == typeName { // a dead rank's messages can still be received
			j.members[sender].onTypeName(n)
			return
		}
		if j.members[sender].death != nil {
			j.onGhost(n, sender, from)
			return
		}
		if len(j.comms) == 0 && n.kind < farewell {
			return
		}
		switch n.kind {
		case farewell:
			j.onFarewell(n, sender, from)
		case farewellHeard:
			j.onFarewellHeard(n, from)
		case greeting:
			j.onGreeting(n, from)
		case died:
			if n.class&mayBeAlive == 0 {
				j.confirmExit(int(n.rank))
			}
			j.bury(int(n.rank), n.err())
		case broke:
			j.onBroke(n)
		case inquiry:
			j.onInquiry(n)
		case lagging:
			j.onLagging(n)
		case absent:
			j.onAbsent(n)
		case shrink:
			j.onShrink(n, sender, from)
		case abstain:
			j.onAbstain(n, sender)
		case unreachable:
			j.onUnreachable(n)
		case exiting:
			if !j.mayBeTakenForDead() {
				j.confirmExit(sender)
			}
		}
	})
}

// onEnd is the callback for the end of an endpoint.
func (j *job) onEnd(conn *endpoint.Endpoint) {
	j.lock()
	defer j.unlock()
	j.later(func() {
		rank, known := j.ranks[conn.Peer()]
		if !known || len(j.comms) == 0 {
			return
		}
		err := withoutPeer(context.Cause(conn.Context()))
		if j.endProvesExit(conn) {
			j.confirmExit(rank)
		}
		j.members[rank].parting = err
		// A rank that was never reached may well have closed.
		if linked(conn) && errors.Is(err, endpoint.ErrPeerFailed) {
			j.bury(rank, err)
		}
		for _, c := range j.comms {
			c.regroup()
			c.watchSenders()
		}
	})
}

// bury acts on the death of a rank.
func (j *job) bury(rank int, err error) {
	m := &j.members[rank]
	if rank == j.rank {
		j.castOut(err)
		return
	}
	if m.death != nil {
		return
	}
	m.death = err
	j.spread(j.obituary(rank))
	j.watchForExit(rank)
	if conn, ok := j.worker.Endpoint(m.id); ok && !linked(conn) {
		conn.Fail(err)
	}
	for _, c := range j.comms {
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
	if len(c.executor.active) > 0 {
		time.AfterFunc(failureGrace, func() {
			c.job.lock()
			defer c.job.unlock()
			if len(c.executor.active) > 0 {
				c.breakAll(err)
			}
		})
	}
}

// comm returns one of this rank's open communicators, or nil.
func (j *job) comm(context uint64) *Comm {
	if c := j.byContext[context]; c != nil && !c.closed {
		return c
	}
	return nil
}

// applyNews tells a new communicator what its job had heard before.
func (c *Comm) applyNews() {
	if n, broken := c.job.news.broken[c.context]; broken {
		c.hearBroke(n)
	}
	if n, heard := c.job.news.absent[c.origin]; heard {
		c.hearAbsent(n)
	}
	for _, m := range c.job.news.left[c.context] {
		c.hearFarewell(m)
	}
	delete(c.job.news.left, c.context)
	for rank, m := range c.members {
		if err := c.job.members[m].death; err != nil {
			c.lose(&RankError{Rank: rank, Err: err})
		}
	}
	c.regroup()
}
