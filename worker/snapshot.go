package worker

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/job/stacks"
	"github.com/tagwire/tagwire/internal/listing"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/tagmatch"
)

// maxEnded bounds the endpoints that a snapshot shows after their end.
const maxEnded = 64

// A Snapshot is the state of a worker at one moment. It is a plain value that holds
// no secret and none of the bytes of any message. In JSON its tags and masks are decimal
// strings, since many readers round a number of 64 bits.
type Snapshot struct {
	ID     tagmatch.PeerID `json:"id"`
	Closed bool            `json:"closed"` // Close has been called

	// These are sums over every endpoint that the worker has had.
	MessagesSent     uint64 `json:"messages_sent"`
	BytesSent        uint64 `json:"bytes_sent"`
	MessagesReceived uint64 `json:"messages_received"`
	BytesReceived    uint64 `json:"bytes_received"`

	Endpoints []EndpointSnapshot `json:"endpoints,omitempty"` // by peer; of those that have ended, the last 64
	Pending   []PendingOperation `json:"pending,omitempty"`   // oldest first
	Unmatched []UnmatchedMessage `json:"unmatched,omitempty"` // by scope, oldest first
}

// An EndpointSnapshot is the state of one endpoint.
type EndpointSnapshot struct {
	Peer     tagmatch.PeerID   `json:"peer"`
	State    EndpointState     `json:"state"`
	Error    string            `json:"error,omitempty"`    // why it has ended, or is reconnecting
	Lanes    []string          `json:"lanes,omitempty"`    // in use, best first
	Rails    []string          `json:"rails,omitempty"`    // further connections for long messages
	Refusals map[string]string `json:"refusals,omitempty"` // for each better lane, why it is not in use

	// The thresholds are in bytes. One is zero if its protocol is never used.
	EagerLimit     int `json:"eager_limit"`     // the longest message that is sent without a rendezvous
	PieceSize      int `json:"piece_size"`      // the longest piece of a rendezvous
	ReadThreshold  int `json:"read_threshold"`  // the shortest rendezvous that may read the sender's buffer
	WriteThreshold int `json:"write_threshold"` // the shortest that may write the receiver's

	// An eager message counts as it leaves or arrives, matched or not, and any other
	// once its transfer has succeeded. Headers do not count.
	MessagesSent     uint64 `json:"messages_sent"`
	BytesSent        uint64 `json:"bytes_sent"`
	MessagesReceived uint64 `json:"messages_received"`
	BytesReceived    uint64 `json:"bytes_received"`

	// These count the peer's active messages, apart from an inline handler that is running.
	HandlersRunning int `json:"handlers_running,omitempty"`
	HandlersWaiting int `json:"handlers_waiting,omitempty"`

	Reconnects    int    `json:"reconnects,omitempty"`     // how often a new connection has taken over
	LastReconnect string `json:"last_reconnect,omitempty"` // what took over the last time, from what, and why
}

// A PendingOperation is one that has not completed. In place of a tag, an active message has
// its handler's ID, and an operation on a region has its offset.
type PendingOperation struct {
	Kind  OperationKind   `json:"kind"`
	Scope uint64          `json:"scope,omitempty,string"` // the ID of its [Scope]
	Peer  tagmatch.PeerID `json:"peer,omitzero"`          // zero if any will do
	Tag   uint64          `json:"tag,string"`
	Mask  uint64          `json:"mask,string"` // the bits of Tag that count
	Size  int             `json:"size"`        // of its buffer, in bytes
	Age   time.Duration   `json:"age_ns"`      // from a coarse clock, so it may be some milliseconds too great

	WaitsFor Need `json:"waits_for"`
	Awaited  bool `json:"awaited"`  // a goroutine is waiting for it, or has called Done
	Blocking bool `json:"blocking"` // a goroutine cannot go on without it

	// Location is the file and line at which the program waits for it. Only
	// [Worker.SnapshotWithLocations] sets it.
	Location string `json:"location,omitempty"`
}

// An UnmatchedMessage has arrived, and no receive or probe has matched it.
type UnmatchedMessage struct {
	Scope uint64          `json:"scope,omitempty,string"` // the ID of its [Scope]
	Peer  tagmatch.PeerID `json:"peer"`
	Tag   uint64          `json:"tag,string"`
	Size  int             `json:"size"` // in bytes
	Held  bool            `json:"held"` // its bytes are here; otherwise its send is still pending
}

// Snapshot returns the worker's state. It works at any time, even while other
// goroutines are blocked in the worker or after Close. It holds up the worker's traffic
// for a time that grows with what it lists.
func (w *Worker) Snapshot() Snapshot { return w.snapshot(nil) }

// SnapshotWithLocations is Snapshot, and also says where the program waits for each operation.
// It reads the stacks of all goroutines, which stops the program for a time that grows with
// their number.
//
// A wait for several requests cannot be told from another of its kind. If there are such waits
// in several places, a Location names each, joined by "or". A wait on the channel from Done has none.
func (w *Worker) SnapshotWithLocations() Snapshot { return w.snapshot(locator(stacks.Take())) }

// locator returns a function that finds where one of the goroutines waits for an operation.
func locator(goroutines []stacks.Goroutine) func(core.Operation) string {
	alone := map[uintptr]string{}
	for _, g := range goroutines {
		if op := g.Operation(); op != 0 {
			alone[op] = g.Location
		}
	}
	inList := map[request.Interest]string{
		request.Needed:  stacks.Locate(goroutines, func(g stacks.Goroutine) bool { return g.WaitsForList(true) }),
		request.Watched: stacks.Locate(goroutines, func(g stacks.Goroutine) bool { return g.WaitsForList(false) }),
	}
	return func(op core.Operation) string {
		if location, found := alone[reflect.ValueOf(op.Op).Pointer()]; found {
			return location
		}
		return inList[op.Interest]
	}
}

// snapshot leaves the locations out if locate is nil.
func (w *Worker) snapshot(locate func(core.Operation) string) Snapshot {
	h := w.core
	h.Lock()
	t, pending, unmatched := h.Traffic(), h.Pending(), h.Unmatched()
	s := Snapshot{
		ID: w.info.id, Closed: h.Closing(),
		MessagesSent: t.MessagesSent, BytesSent: t.BytesSent, MessagesReceived: t.MessagesReceived, BytesReceived: t.BytesReceived,
	}
	for _, c := range h.Recent(maxEnded) {
		s.Endpoints = append(s.Endpoints, EndpointSnapshot(core.SnapshotOf[EndpointState](c)))
	}
	h.Unlock()

	slices.SortStableFunc(s.Endpoints, func(a, b EndpointSnapshot) int { return cmp.Compare(a.Peer.Uint64(), b.Peer.Uint64()) })
	s.Pending = slices.Grow(s.Pending, len(pending))
	for _, op := range core.OldestFirst(pending) {
		from, _ := op.Selector.Source()
		tag, mask := op.Selector.Tag()
		var location string
		if locate != nil {
			location = locate(op)
		}
		s.Pending = append(s.Pending, PendingOperation{
			Kind: OperationKind(op.Kind), Scope: op.Scope, Peer: from, Tag: tag, Mask: mask, Size: op.Size,
			Age: op.Age, WaitsFor: Need(op.Need), Awaited: op.Interest != request.Unwatched, Blocking: op.Interest == request.Needed,
			Location: location,
		})
	}
	for _, m := range unmatched {
		s.Unmatched = append(s.Unmatched, UnmatchedMessage(m))
	}
	return s
}

// String gives the snapshot in several lines, with at most 32 items of each list.
// It is for people, and its form may change.
func (s Snapshot) String() string {
	var b strings.Builder
	fmt.Fprint(&b, "worker ", s.ID)
	if s.Closed {
		b.WriteString(", closed")
	}
	fmt.Fprint(&b, ": ", core.Traffic{
		MessagesSent: s.MessagesSent, BytesSent: s.BytesSent, MessagesReceived: s.MessagesReceived, BytesReceived: s.BytesReceived,
	})
	listing.Section(&b, "pending", s.Pending, PendingOperation.String)
	listing.Section(&b, "unmatched", s.Unmatched, UnmatchedMessage.String)
	listing.Section(&b, "endpoints", s.Endpoints, EndpointSnapshot.String)
	return b.String()
}

// String describes the endpoint in a few lines.
func (e EndpointSnapshot) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "peer %v, %s", e.Peer, e.State)
	if len(e.Lanes) > 0 {
		fmt.Fprintf(&b, ", on %s: %v", strings.Join(e.Lanes, " and "), core.Traffic{
			MessagesSent: e.MessagesSent, BytesSent: e.BytesSent, MessagesReceived: e.MessagesReceived, BytesReceived: e.BytesReceived,
		})
		fmt.Fprintf(&b, "\neager up to %d bytes, pieces up to %d", e.EagerLimit, e.PieceSize)
	}
	if e.ReadThreshold > 0 {
		fmt.Fprint(&b, ", reads from ", e.ReadThreshold)
	}
	if e.WriteThreshold > 0 {
		fmt.Fprint(&b, ", writes from ", e.WriteThreshold)
	}
	if e.HandlersRunning+e.HandlersWaiting > 0 {
		fmt.Fprintf(&b, "\nhandlers: %d running, %d waiting", e.HandlersRunning, e.HandlersWaiting)
	}
	if e.Reconnects > 0 {
		fmt.Fprintf(&b, "\nreconnected %s; %s", listing.Count(e.Reconnects, "time"), e.LastReconnect)
	}
	for _, rail := range e.Rails {
		fmt.Fprint(&b, "\nrail ", rail)
	}
	for _, lane := range slices.Sorted(maps.Keys(e.Refusals)) {
		fmt.Fprintf(&b, "\nnot on %s: %s", lane, e.Refusals[lane])
	}
	if e.Error != "" {
		b.WriteString("\n" + e.Error)
	}
	return b.String()
}

// String describes the operation in a line.
func (op PendingOperation) String() string {
	if op.Location == "" {
		return op.describe()
	}
	return op.describe() + ", at " + op.Location
}

func (op PendingOperation) describe() string {
	var what string
	switch bytes := listing.Count(op.Size, "byte"); op.Kind {
	case KindNotify, KindCall:
		what = fmt.Sprintf("%s with %s to handler %d of peer %v", op.Kind, bytes, op.Tag, op.Peer)
	case KindReply:
		what = fmt.Sprintf("reply of %s to peer %v", bytes, op.Peer)
	case KindPut, KindGet, KindAtomic:
		what = fmt.Sprintf("%s of %s at offset %d in a region of peer %v", op.Kind, bytes, op.Tag, op.Peer)
	case KindOpen, KindFlush:
		what = fmt.Sprintf("%s of a region of peer %v", op.Kind, op.Peer)
	case KindWait:
		what = fmt.Sprintf("wait for the counter at offset %d in a region", op.Tag)
	default:
		return listing.Operation(string(op.Kind), whom(op.Peer, op.Tag, op.Mask)+inScope(op.Scope), op.Size, op.Age, string(op.WaitsFor))
	}
	return fmt.Sprintf("%s, %s old, waits for %s", what, listing.Age(op.Age), op.WaitsFor)
}

// String describes the message in a line.
func (m UnmatchedMessage) String() string {
	return listing.Message(whom(m.Peer, m.Tag, math.MaxUint64)+inScope(m.Scope), m.Size, m.Held)
}

func whom(id tagmatch.PeerID, tag, mask uint64) string {
	who := "any peer"
	if id != (tagmatch.PeerID{}) {
		who = "peer " + id.String()
	}
	switch mask {
	case 0:
		return who + " with any tag"
	case math.MaxUint64:
		return fmt.Sprintf("%s with tag %d", who, tag)
	}
	return fmt.Sprintf("%s with tag %#x under mask %#x", who, tag, mask)
}

func inScope(id uint64) string {
	if id == 0 {
		return ""
	}
	return fmt.Sprintf(" in scope %#x", id)
}
