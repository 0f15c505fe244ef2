package collectives

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tagwire/tagwire/internal/listing"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// A Snapshot is one rank's view of a communicator at one moment. It is a plain value
// that holds no secret and none of the bytes of any message.
type Snapshot struct {
	Rank        int    `json:"rank"`
	Size        int    `json:"size"`
	Name        string `json:"name,omitempty"`         // see [Comm.SetName]
	Closed      bool   `json:"closed"`                 // Close or Abort has been called
	Broken      string `json:"broken,omitempty"`       // why, if it is
	FailedRanks []int  `json:"failed_ranks,omitempty"` // see [Comm.FailedRanks]

	CollectivesBegun uint64              `json:"collectives_begun"`
	Collectives      []PendingCollective `json:"collectives,omitempty"` // in the order begun
	// Pending and Unmatched leave out the messages of collectives. The oldest come first. While the
	// communicator has a window, Pending also has this rank's operations on any remote memory of its ranks.
	Pending   []PendingOperation `json:"pending,omitempty"`
	Unmatched []UnmatchedMessage `json:"unmatched,omitempty"`

	// Endpoints has, by rank, the connections that have been needed. Communicators that
	// were split or shrunk from one another share them, and so share their counters.
	Endpoints map[int]worker.EndpointSnapshot `json:"endpoints,omitempty"`
}

// A PendingCollective is a collective that is under way.
type PendingCollective struct {
	Call   string        `json:"call"`             // as in "AllReduce(count 8, float32, sum)"
	Number uint64        `json:"number,omitempty"` // the communicator's first is 1; Shrink, Grow and Restore have none
	Age    time.Duration `json:"age_ns"`
	// Ranks has those that its present step waits for. They may be waiting for others.
	Ranks   []int `json:"ranks,omitempty"`
	Awaited bool  `json:"awaited"` // a goroutine is waiting for it, or has called Done
}

// A PendingOperation is a [worker.PendingOperation] in terms of ranks.
type PendingOperation struct {
	Kind     worker.OperationKind `json:"kind"`
	Rank     int                  `json:"rank"` // or AnySource
	Tag      int                  `json:"tag"`  // or AnyTag, as an operation on a window has
	Size     int                  `json:"size"` // in bytes
	Age      time.Duration        `json:"age_ns"`
	WaitsFor worker.Need          `json:"waits_for"`
	Awaited  bool                 `json:"awaited"`
}

// An UnmatchedMessage is a [worker.UnmatchedMessage] in terms of ranks.
type UnmatchedMessage struct {
	Rank int  `json:"rank"`
	Tag  int  `json:"tag"`
	Size int  `json:"size"` // in bytes
	Held bool `json:"held"`
}

// Snapshot returns this rank's view of the communicator, without asking any other. It
// works at any time, even while other goroutines are blocked in the communicator, or
// once that is broken or closed.
func (c *Comm) Snapshot() Snapshot {
	if c == nil {
		return Snapshot{Broken: errNoComm.Error()}
	}
	c.job.lockUpToDate()
	s := Snapshot{Name: c.name.current(), Rank: c.rank, Size: c.Size(), FailedRanks: c.group.FailedRanks()}
	s.Closed, s.CollectivesBegun = c.closed, c.executor.begun
	if c.broken != nil {
		s.Broken = listing.Redact(c.broken, c.job.config.Secret)
	}
	for _, k := range c.underWay() {
		s.Collectives = append(s.Collectives, k.PendingCollective)
	}
	if g := c.growing; g != nil {
		s.Collectives = append(s.Collectives, PendingCollective{Call: g.call, Age: time.Since(g.since), Awaited: true})
	}
	hasWindows := len(c.windows.open) > 0
	c.job.unlock()

	whole := c.job.worker.Snapshot()
	s.Endpoints = map[int]worker.EndpointSnapshot{}
	for _, e := range whole.Endpoints {
		if rank, member := c.ranks[e.Peer]; member {
			s.Endpoints[rank] = e
		}
	}
	for _, op := range whole.Pending {
		rank, tag := c.rankAndTag(op.Peer, op.Tag, op.Mask)
		if _, member := c.ranks[op.Peer]; hasWindows && isOnWindow(op.Kind) && (member || rank == AnySource) {
			tag = AnyTag
		} else if op.Scope != c.scopes.messages.ID() {
			continue
		}
		s.Pending = append(s.Pending, PendingOperation{
			Kind: op.Kind, Rank: rank, Tag: tag, Size: op.Size, Age: op.Age, WaitsFor: op.WaitsFor, Awaited: op.Awaited,
		})
	}
	for _, m := range whole.Unmatched {
		if m.Scope == c.scopes.messages.ID() {
			s.Unmatched = append(s.Unmatched, UnmatchedMessage{Rank: c.ranks[m.Peer], Tag: int(m.Tag), Size: m.Size, Held: m.Held})
		}
	}
	return s
}

// An activeCollective describes a collective that is under way.
type activeCollective struct {
	PendingCollective
	needed       bool // a goroutine cannot go on without it
	blockingCall bool // it was not begun by a method that returns a request
}

func (c *Comm) underWay() (all []activeCollective) {
	for _, k := range c.executor.oldestFirst() {
		state := k.operation.State()
		all = append(all, activeCollective{PendingCollective{
			Call: k.signature.String(), Number: k.number, Age: state.Age, Ranks: k.awaited(), Awaited: state.Awaited,
		}, state.Blocking, k.blocking})
	}
	if c.shrinking.underWay() {
		all = append(all, activeCollective{PendingCollective{
			Call: "Shrink", Age: time.Since(c.shrinking.since), Ranks: c.group.ShrinkAwaits(), Awaited: true,
		}, true, true})
	}
	return all
}

// rankAndTag returns the rank and tag that a receive's selector stands for.
func (c *Comm) rankAndTag(source tagmatch.PeerID, bits, mask uint64) (rank, tag int) {
	rank, tag = AnySource, AnyTag
	if source != (tagmatch.PeerID{}) {
		rank = c.ranks[source]
	}
	if mask != 0 {
		tag = int(bits)
	}
	return rank, tag
}

// String gives the snapshot in several lines, with at most 32 items of each list.
// It is for people, and its form may change.
func (s Snapshot) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "rank %d of %d", s.Rank, s.Size)
	if s.Name != "" && s.Name != worldName {
		fmt.Fprintf(&b, " in %q", s.Name)
	}
	if s.Closed {
		b.WriteString(", closed")
	}
	fmt.Fprintf(&b, ": %s begun", listing.Count(s.CollectivesBegun, "collective"))
	if s.Broken != "" {
		b.WriteString("\nbroken: " + s.Broken)
	}
	if len(s.FailedRanks) > 0 {
		b.WriteString("\nfailed: " + rankList(s.FailedRanks))
	}
	listing.Section(&b, "collectives", s.Collectives, PendingCollective.String)
	listing.Section(&b, "pending", s.Pending, PendingOperation.String)
	listing.Section(&b, "unmatched", s.Unmatched, UnmatchedMessage.String)
	listing.Section(&b, "endpoints", slices.Sorted(maps.Keys(s.Endpoints)), func(rank int) string {
		return fmt.Sprintf("rank %d, %v", rank, s.Endpoints[rank])
	})
	return b.String()
}

// String describes the collective in a line.
func (k PendingCollective) String() string {
	text := k.name() + ", " + listing.Age(k.Age) + " old"
	if len(k.Ranks) > 0 {
		text += ", waits for " + rankList(k.Ranks)
	}
	return text
}

func (k PendingCollective) name() string {
	if k.Number == 0 {
		return k.Call
	}
	return fmt.Sprintf("%s (collective number %d)", k.Call, k.Number)
}

// String describes the operation in a line.
func (op PendingOperation) String() string {
	if isOnWindow(op.Kind) {
		return op.describeOnWindow()
	}
	return listing.Operation(string(op.Kind), describeRankAndTag(op.Rank, op.Tag), op.Size, op.Age, string(op.WaitsFor))
}

// String describes the message in a line.
func (m UnmatchedMessage) String() string {
	return listing.Message(describeRankAndTag(m.Rank, m.Tag), m.Size, m.Held)
}

// describeRankAndTag names a rank and a tag, as in "rank 1 with tag 7".
func describeRankAndTag(rank, tag int) string {
	if rank == AnySource {
		return "any rank with " + tagName(tag)
	}
	return fmt.Sprintf("rank %d with %s", rank, tagName(tag))
}

func tagName(tag int) string {
	if tag == AnyTag {
		return "any tag"
	}
	return fmt.Sprint("tag ", tag)
}
