package collectives

import "github.com/tagwire/tagwire/endpoint"

// castOut acts on the news of this rank's own death.
func (j *job) castOut(err error) {
	if j.outcast != nil {
		return
	}
	j.accused = true
	j.outcast = excluded("the other ranks have given this one up for dead: %s", err.Error())
	for _, c := range j.comms {
		c.regroup()
	}
}

// onGhost takes a notice from a rank that was given up for dead. It will think the
// same of others, so it is not believed, but it is told. Farewells go on as usual:
// the connection is alive, so nothing else would end the wait of a Close.
func (j *job) onGhost(n notice, sender int, from *endpoint.Endpoint) {
	switch n.kind {
	case farewell:
		j.onFarewell(n, sender, from)
	case farewellHeard:
		j.onFarewellHeard(n, from)
	}
	if n.kind != died {
		j.notify(from, j.obituary(sender))
	} else if int(n.rank) == j.rank {
		j.accused = true
	}
}

func (j *job) obituary(rank int) notice {
	n := notice{kind: died, rank: uint32(rank)}.withError(j.members[rank].death)
	if !j.members[rank].exited {
		n.class |= mayBeAlive
	}
	return n
}

// regroup follows the loss of a rank. Once one has died, each of the others stays
// connected to the next that is left. They form a ring however many die, so every
// death is seen and the news gets round.
func (c *Comm) regroup() {
	if c.failure != nil {
		for i := 1; i < c.Size(); i++ {
			rank := (c.rank + i) % c.Size()
			if m := &c.job.members[c.members[rank]]; m.death == nil && m.parting == nil && !c.left[rank] {
				c.endpointLocked(rank)
				break
			}
		}
	}
	if c.agreement != nil {
		c.agreement.review()
	}
}

// brief repeats the deaths in the communicator, and the break that followed, for a
// rank that may have had no connection to hear of them on.
func (c *Comm) brief(conn *endpoint.Endpoint) {
	if c.failure == nil {
		return
	}
	for _, m := range c.members {
		if c.job.members[m].death != nil {
			c.job.notify(conn, c.job.obituary(m))
		}
	}
	if news, broken := c.job.news.broken[c.context]; broken {
		c.job.notify(conn, news)
	}
}
