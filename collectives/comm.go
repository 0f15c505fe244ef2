package collectives

import (
	"slices"
	"sync/atomic"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// A communicator has a context, a number that no other in the job has. Each of its scopes
// has the context above these two bits as its ID. Scope 0 carries the job's notices.
const (
	messageScope = iota + 1
	collectiveScope
	libraryScope
	scopeBits = 2
)

// A Comm is one rank's hold on a communicator: a group of ranks whose traffic no
// other group sees. Any number of goroutines may use it. It must be closed.
type Comm struct {
	job     *job
	context uint64
	origin  uint64 // see originOf; 0 for the job's first
	rank    int
	members []int // the job's rank for each of ours
	ranks   map[tagmatch.PeerID]int

	layout

	messages, collectives, library *worker.Scope

	// Sends and receives by rank read these without the lock.
	endpoints     []atomic.Pointer[endpoint.Endpoint] // by rank; nil until needed
	usesAnySource atomic.Bool

	// The job's lock guards the rest.
	refusal   error // why no operation can start: it is broken or closed
	broken    error
	closed    bool
	closing   *closing              // nil unless Close came before any Abort
	failure   error                 // why no collective can finish
	noSenders bool                  // any-source receives fail
	death     *RankError            // see noteDeath
	left      map[int]bool          // ranks that have closed it and kept their workers
	lossKnown bool                  // Shrink has said which ranks may lack messages
	farewells map[int]chan struct{} // by rank; closed when it confirms ours
	splits    int                   // calls of Split so far
	agreement *agreement            // nil until some rank calls Shrink
	executor  executor
	planner   planner
	gpus      *gpus // nil until a collective is on device memory
}

func (j *job) newComm(context, origin uint64, members []int) *Comm {
	c := &Comm{
		job:         j,
		context:     context,
		messages:    j.worker.Scope(context<<scopeBits | messageScope),
		collectives: j.worker.Scope(context<<scopeBits | collectiveScope),
		library:     j.worker.Scope(context<<scopeBits | libraryScope),
		origin:      origin,
		rank:        slices.Index(members, j.rank),
		members:     members,
		endpoints:   make([]atomic.Pointer[endpoint.Endpoint], len(members)),
		ranks:       make(map[tagmatch.PeerID]int, len(members)),
	}
	for rank, m := range members {
		c.ranks[j.members[m].id] = rank
	}
	c.layout, c.planner.forced = j.layoutOf(c), j.forced
	j.comms, j.byContext[context] = append(j.comms, c), c
	c.applyNews()
	j.replay(origin)
	return c
}

func (c *Comm) scopes() [3]*worker.Scope {
	return [...]*worker.Scope{c.messages, c.collectives, c.library}
}

// Rank returns this rank's number, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return len(c.members) }

// FailedRanks returns the ranks that this one knows to have died or been given up for
// dead, in order. Other ranks may not have heard yet, or may have heard of more.
func (c *Comm) FailedRanks() []int {
	c.job.lockUpToDate()
	defer c.job.unlock()
	return c.failedRanks()
}

func (c *Comm) failedRanks() (ranks []int) {
	for rank, m := range c.members {
		if c.job.members[m].death != nil && !c.left[rank] {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// Translate returns the number that one of c's ranks has in another communicator
// of the job, or NoRank if it is not in both. Either may be closed.
func (c *Comm) Translate(rank int, to *Comm) int {
	if to == nil || rank < 0 || rank >= c.Size() {
		return NoRank
	}
	if theirs, member := to.ranks[c.job.members[c.members[rank]].id]; member {
		return theirs
	}
	return NoRank
}

// Lanes returns the lanes in use to a rank, best first. Connections are made when
// first needed, and until then there are none.
func (c *Comm) Lanes(rank int) []string {
	if e, ok := c.existingEndpoint(rank); ok {
		return e.Lanes()
	}
	return nil
}

func (c *Comm) existingEndpoint(rank int) (*endpoint.Endpoint, bool) {
	if rank < 0 || rank >= c.Size() {
		return nil, false
	}
	return c.job.worker.Endpoint(c.job.members[c.members[rank]].id)
}

// endpoint is conn for a caller that does not hold the lock.
func (c *Comm) endpoint(rank int) (*endpoint.Endpoint, error) {
	if e := c.endpoints[rank].Load(); e != nil {
		return e, nil
	}
	return c.lockAndConnect(rank)
}

func (c *Comm) lockAndConnect(rank int) (*endpoint.Endpoint, error) {
	c.job.lock()
	defer c.job.unlock()
	if c.refusal != nil {
		return nil, c.refusal
	}
	return c.endpointLocked(rank), nil
}

// conn returns the endpoint to a rank, and starts to connect if need be.
func (c *Comm) endpointLocked(rank int) *endpoint.Endpoint {
	if e := c.endpoints[rank].Load(); e != nil {
		return e
	}
	return c.connect(rank)
}

func (c *Comm) connect(rank int) *endpoint.Endpoint {
	e := c.job.conn(c.members[rank])
	if rank != c.rank {
		c.job.notify(e, notice{kind: greeting, comm: c.context, call: c.origin})
		c.brief(e)
	}
	c.endpoints[rank].Store(e)
	return e
}
