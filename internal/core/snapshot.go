package core

import (
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/tagwire/tagwire/internal/listing"
	"github.com/tagwire/tagwire/tagmatch"
)

// The states of a connection, as users see them.
const (
	StateConnecting = "connecting"
	StateOpen       = "open"
	StateClosing    = "closing"
	StateEnded      = "ended"
)

// A Snapshot describes a connection. With worker.EndpointState for S it converts to
// worker.EndpointSnapshot, which says what the fields mean.
type Snapshot[S ~string] struct {
	Peer     tagmatch.PeerID
	State    S
	Error    string
	Lanes    []string
	Rails    []string
	Refusals map[string]string

	EagerLimit, PieceSize         int
	ReadThreshold, WriteThreshold int

	MessagesSent, BytesSent         uint64
	MessagesReceived, BytesReceived uint64
}

// SnapshotOf describes a connection.
func SnapshotOf[S ~string](c *Session) Snapshot[S] {
	t := c.traffic
	s := Snapshot[S]{
		Peer: c.peer, State: StateOpen, Lanes: c.Lanes(), Rails: c.Rails(),
		MessagesSent: t.MessagesSent, BytesSent: t.BytesSent, MessagesReceived: t.MessagesReceived, BytesReceived: t.BytesReceived,
	}
	switch {
	case c.ended != nil:
		s.State, s.Error = StateEnded, listing.Redact(c.ended, c.worker.config.Secret)
	case c.closing.begun:
		s.State = StateClosing
	case c.primary == nil:
		s.State = StateConnecting
	}
	for _, r := range c.Refusals() {
		if s.Refusals == nil {
			s.Refusals = map[string]string{}
		}
		s.Refusals[r.Lane] = listing.Redact(r.Err, c.worker.config.Secret)
	}
	if c.lane != "" {
		s.EagerLimit, s.PieceSize = c.policy.EagerLimit(), c.policy.Piece(math.MaxInt)
		s.ReadThreshold, s.WriteThreshold = threshold(c.policy.MayRead), threshold(c.policy.MayWrite)
	}
	return s
}

// threshold returns the least size that is allowed, or 0 if none is.
func threshold(allowed func(size int) bool) int {
	if size := sort.Search(math.MaxInt, allowed); size < math.MaxInt {
		return size
	}
	return 0
}

// Recent returns the connections that have not ended, and then the last n that have.
func (h *Worker) Recent(n int) []*Session {
	return append(slices.Collect(maps.Values(h.sessions)), h.ended[max(len(h.ended)-n, 0):]...)
}
