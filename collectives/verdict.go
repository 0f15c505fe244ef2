package collectives

import (
	"slices"

	"github.com/tagwire/tagwire/collectives/internal/agree"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/worker"
)

// moreParts is the class of a shrink notice that is not the last of its message.
const moreParts = 1

// A verdict is a rank's last word in an agreement, as the bodies of notices: the
// decision, or that it abstains.
type verdict [][]byte

// agreements is what lets a job answer for communicators that it no longer has,
// or does not have yet.
type agreements struct {
	verdicts map[uint64]verdict // by context
	missed   map[uint64]notice  // by origin: why this rank lacks the communicator
	early    []earlyMessage     // about communicators that a Split or Shrink has yet to return
}

type earlyMessage struct {
	origin  uint64
	deliver func()
}

func newAgreements() agreements {
	return agreements{verdicts: map[uint64]verdict{}, missed: map[uint64]notice{}}
}

// parts returns the bodies of the notices that carry a message.
func (c *Comm) parts(m agree.Message) (bodies [][]byte) {
	parts := slices.Collect(slices.Chunk(m.Marshal(), worker.MaxNotice-noticeFixed))
	for i, part := range parts {
		n := notice{kind: shrink, comm: c.context, call: c.origin, text: string(part)}
		if i < len(parts)-1 {
			n.class = moreParts
		}
		bodies = append(bodies, n.marshal())
	}
	return bodies
}

func (j *job) abstention(context, origin uint64, doubt bool) verdict {
	n := notice{kind: abstain, comm: context, call: origin}
	if doubt || j.mayBeTakenForDead() {
		n.class = mayBeAlive
	}
	return verdict{n.marshal()}
}

func (j *job) notifyAll(conn *endpoint.Endpoint, bodies [][]byte) {
	for _, body := range bodies {
		_ = j.notices.Notify(conn, body) // the arguments are valid
	}
}

// tellVerdict tells the ranks that are connected now, ahead of any close, and keeps
// the verdict for those that write later.
func (c *Comm) tellVerdict(v verdict) {
	c.job.agreements.verdicts[c.context] = v
	for rank, m := range c.members {
		if conn, ok := c.job.worker.Endpoint(c.job.members[m].id); ok && rank != c.rank {
			c.job.notifyAll(conn, v)
		}
	}
}

func (j *job) onShrink(n notice, sender int, from *endpoint.Endpoint) {
	if body, whole := j.members[sender].assemble(n, len(j.members)); whole {
		j.onMessage(n, body, from)
	}
}

// assemble puts a message together from its parts, which come one after another.
func (m *member) assemble(part notice, ranks int) (body []byte, whole bool) {
	if len(m.partial) <= agree.MaxLen(ranks) { // otherwise it will not parse
		m.partial = append(m.partial, part.text...)
	}
	if part.class == moreParts {
		return nil, false
	}
	body, m.partial = m.partial, nil
	return body, true
}

func (j *job) onMessage(n notice, body []byte, from *endpoint.Endpoint) {
	if v, over := j.verdictOn(n); over {
		if m, ok := agree.Parse(body, len(j.members)); ok && m.Step != agree.Decide {
			j.notifyAll(from, v)
		}
		return
	}
	c := j.comm(n.comm)
	if c == nil {
		j.keepEarly(n.call, func() { j.onMessage(n, body, from) })
		return
	}
	rank, member := c.ranks[from.Peer()]
	if m, ok := agree.Parse(body, c.Size()); ok && member {
		if a := c.agree(); !a.over() {
			a.carryOut(a.machine.Receive(rank, m))
		}
	}
}

func (j *job) onAbstain(n notice, sender int) {
	if _, over := j.verdictOn(n); over {
		return
	}
	c := j.comm(n.comm)
	if c == nil {
		j.keepEarly(n.call, func() { j.onAbstain(n, sender) })
		return
	}
	if rank := slices.Index(c.members, sender); rank >= 0 && rank != c.rank {
		if a := c.agree(); !a.over() {
			gone, dead := agree.SetOf(rank), agree.SetOf()
			if n.class&mayBeAlive == 0 && !j.mayBeTakenForDead() {
				dead = gone
			}
			a.carryOut(a.machine.Lose(gone, dead))
		}
	}
}

// verdictOn returns this rank's verdict on the agreement that n belongs to, if it
// has no more part to play in it.
func (j *job) verdictOn(n notice) (v verdict, over bool) {
	if v, over = j.agreements.verdicts[n.comm]; over {
		return v, true
	}
	_, retired := j.retired[n.comm]
	_, missed := j.agreements.missed[n.call]
	if retired || missed || len(j.comms) == 0 {
		return j.abstention(n.comm, n.call, false), true
	}
	return nil, false
}

func (j *job) keepEarly(origin uint64, deliver func()) {
	if early := &j.agreements.early; len(*early) < maxRemembered {
		*early = append(*early, earlyMessage{origin, deliver})
	}
}

// replay delivers the messages that were kept for a communicator, which this rank
// has now made or missed. They go ahead of any that have come since.
func (j *job) replay(origin uint64) {
	var due []func()
	j.agreements.early = slices.DeleteFunc(j.agreements.early, func(m earlyMessage) bool {
		if m.origin == origin {
			due = append(due, m.deliver)
		}
		return m.origin == origin
	})
	j.deferred = append(due, j.deferred...)
}
