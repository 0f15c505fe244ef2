package collectives

import (
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/tagmatch"
)

// A tag on the wire has one bit that marks a collective, 31 bits of context that
// tell communicators apart, and 32 bits that are the user's or the collective's.
const (
	collectiveBit = 1 << 63
	contextShift  = 32
	contextMask   = 1<<63 - 1<<contextShift
)

// A Comm is one rank's hold on a communicator: a group of ranks whose traffic no
// other group sees. Any number of goroutines may use it. It must be closed.
type Comm struct {
	world   *world
	hub     *peer.Hub
	base    uint64 // the context, in its place in a tag
	origin  uint64 // see originOf; 0 for the job's first
	rank    int
	members []int // the world's rank for each of ours
	ranks   map[tagmatch.PeerID]int

	layout

	// The hub's lock guards the rest.
	conns   []*peer.Conn // by rank; nil until needed
	refusal error        // why no operation can start: it is broken or closed
	broken  error
	closed  bool
	closing *closing // nil unless Close came before any Abort
	// failure is why no collective can finish, and deserted why no any-source
	// receive can be waited for.
	failure, deserted error
	death             *RankError // see noteDeath
	usesAnySource     bool
	left              map[int]bool          // ranks that have closed it and kept their workers
	loss              error                 // of the first send that failed after it was accepted
	farewells         map[int]chan struct{} // by rank; closed when it confirms ours
	splits            int                   // calls of Split so far
	agreement         *agreement            // nil until some rank calls Shrink
	calls             calls
	planner           planner
	gpus              *gpus // nil until a collective is on device memory
}

func (w *world) newComm(context uint32, origin uint64, members []int) *Comm {
	c := &Comm{
		world:   w,
		hub:     w.hub,
		base:    uint64(context) << contextShift,
		origin:  origin,
		rank:    slices.Index(members, w.rank),
		members: members,
		conns:   make([]*peer.Conn, len(members)),
		ranks:   make(map[tagmatch.PeerID]int, len(members)),
	}
	for rank, m := range members {
		c.ranks[w.members[m].id] = rank
	}
	c.layout, c.planner.forced = w.layoutOf(c), w.forced
	w.comms, w.byContext[context] = append(w.comms, c), c
	c.applyNews()
	w.replay(origin)
	return c
}

func (c *Comm) context() uint32 { return contextOf(c.base) }

func contextOf(tag uint64) uint32 { return uint32(tag & contextMask >> contextShift) }

// Rank returns this rank's number, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return len(c.members) }

// FailedRanks returns the ranks that this one knows to have died or been given up for
// dead, in order. Other ranks may not have heard yet, or may have heard of more.
func (c *Comm) FailedRanks() []int {
	c.hub.Lock()
	defer c.hub.Unlock()
	return c.failedRanks()
}

func (c *Comm) failedRanks() (ranks []int) {
	c.world.catchUp()
	for rank, m := range c.members {
		if c.world.members[m].death != nil && !c.left[rank] {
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
	if theirs, member := to.ranks[c.world.members[c.members[rank]].id]; member {
		return theirs
	}
	return NoRank
}

// Lanes returns the lanes in use to a rank, best first. Connections are made when
// first needed, and until then there are none.
func (c *Comm) Lanes(rank int) []string {
	if e, ok := c.endpoint(rank); ok {
		return e.Lanes()
	}
	return nil
}

func (c *Comm) endpoint(rank int) (*endpoint.Endpoint, bool) {
	if rank < 0 || rank >= c.Size() {
		return nil, false
	}
	return c.world.worker.Endpoint(c.world.members[c.members[rank]].id)
}

func (c *Comm) conn(rank int) *peer.Conn {
	if c.conns[rank] == nil {
		c.connect(rank)
	}
	return c.conns[rank]
}

//go:noinline
func (c *Comm) connect(rank int) {
	c.conns[rank] = c.world.conn(c.members[rank])
	if rank != c.rank {
		c.conns[rank].Notify(notice{kind: greeting, comm: c.context(), call: c.origin}.marshal())
		c.brief(c.conns[rank])
	}
}
