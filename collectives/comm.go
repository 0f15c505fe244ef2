package collectives

import (
	"slices"
	"sync/atomic"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
)

// A Comm is one rank's handle on a communicator: a group of ranks whose traffic no
// other group sees. Any number of goroutines may use it. It must be closed.
//
// A nil Comm, which [Comm.Split] gives to a rank that joins no group, has no ranks, and
// its operations fail.
type Comm struct {
	// These never change.
	job     *job
	rank    int
	members []int             // by rank
	peers   []tagmatch.PeerID // by rank
	ranks   map[tagmatch.PeerID]int
	layout
	scopes scopes

	// Sends and receives by rank read these without the lock.
	endpoints     []atomic.Pointer[endpoint.Endpoint] // by rank; nil until needed
	usesAnySource atomic.Bool

	// The job's lock guards the rest.
	name      naming
	group     *membership.Group
	executor  executor
	planner   planner
	windows   windowSet
	gpus      *gpus      // nil until a collective is on device memory
	shrinking *shrinking // nil until Shrink is called
	growing   *growing   // nil unless Grow or Restore is under way
	closing   *closing   // nil unless Close came before any Abort
	closed    bool
	broken    error
	refusal   error // why no operation can start: it is broken or closed
}

func newComm(j *job, g, parent *membership.Group) *Comm {
	c := &Comm{
		job:       j,
		rank:      g.Rank,
		members:   g.Members,
		peers:     make([]tagmatch.PeerID, len(g.Members)),
		ranks:     make(map[tagmatch.PeerID]int, len(g.Members)),
		layout:    newLayout(j.members, g),
		scopes:    newScopes(j.worker, g.Context),
		endpoints: make([]atomic.Pointer[endpoint.Endpoint], len(g.Members)),
		name:      naming{byDefault: worldName},
		group:     g,
		windows:   newWindowSet(),
	}
	for rank := range c.members {
		id := c.member(rank).id
		c.peers[rank], c.ranks[id] = id, rank
	}
	c.planner = planner{job: j, rank: c.rank, machine: &c.machine, forced: j.forced}
	if parent != nil {
		c.planner.forced = j.comms[parent.Context].planner.forced
		c.name = j.comms[parent.Context].name.derive()
	}
	return c
}

// member returns the record of a rank. The caller holds the lock.
func (c *Comm) member(rank int) *member { return &c.job.members[c.members[rank]] }

// Rank returns this rank's number, from 0 to Size()-1, or NoRank if c is nil.
func (c *Comm) Rank() int {
	if c == nil {
		return NoRank
	}
	return c.rank
}

// Size returns the number of ranks.
func (c *Comm) Size() int {
	if c == nil {
		return 0
	}
	return len(c.members)
}

// FailedRanks returns the ranks that this one knows to have died or been given up for
// dead, in order. Other ranks may not have heard yet, or may have heard of more.
func (c *Comm) FailedRanks() []int {
	if c == nil {
		return nil
	}
	c.job.lockUpToDate()
	defer c.job.unlock()
	return c.group.FailedRanks()
}

// Translate returns the number that one of c's ranks has in another communicator
// of the job, or NoRank if it is not in both. Either may be closed, and either may have grown.
// A replacement is not the rank that it replaces.
func (c *Comm) Translate(rank int, to *Comm) int {
	if to == nil || rank < 0 || rank >= c.Size() {
		return NoRank
	}
	if theirs, ok := to.ranks[c.peers[rank]]; ok {
		return theirs
	}
	if to.job == c.job {
		return NoRank
	}
	first := c.job.lineage[c.members[rank]].first
	return slices.IndexFunc(to.members, func(member int) bool { return to.job.lineage[member].first == first }) // -1 is NoRank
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
	return c.job.worker.Endpoint(c.peers[rank])
}

// endpoint returns the endpoint to a rank, and starts to connect if need be. It takes the lock itself.
func (c *Comm) endpoint(rank int) (*endpoint.Endpoint, error) {
	if e := c.endpoints[rank].Load(); e != nil {
		return e, nil
	}
	c.job.lock()
	defer c.job.unlock()
	if c.refusal != nil {
		return nil, c.refusal
	}
	return c.connect(rank), nil
}

// endpointLocked is endpoint for a caller that holds the lock, while the communicator is open.
func (c *Comm) endpointLocked(rank int) *endpoint.Endpoint {
	if e := c.endpoints[rank].Load(); e != nil {
		return e
	}
	return c.connect(rank)
}

func (c *Comm) connect(rank int) *endpoint.Endpoint {
	c.group.Use(rank)
	c.job.applyOutputs()
	e := c.member(rank).endpoint
	c.endpoints[rank].Store(e)
	return e
}

// watchSenders makes receives and probes from any source fail once no rank is left that could
// send. It is called before the first of them. It takes the lock itself.
func (c *Comm) watchSenders() {
	c.job.lock()
	defer c.job.unlock()
	c.group.WatchSenders()
	c.job.applyOutputs()
	c.usesAnySource.Store(true)
}
