package core

import (
	"errors"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/tagwire/tagwire/internal/listing"
	"github.com/tagwire/tagwire/tagmatch"
)

// The states of a session, as users see them.
const (
	StateConnecting   = "connecting"
	StateOpen         = "open"
	StateReconnecting = "reconnecting"
	StateClosing      = "closing"
	StateEnded        = "ended"
)

// A Snapshot describes a session. With worker.EndpointState for S it converts to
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

	HandlersRunning, HandlersWaiting int

	Reconnects    int
	LastReconnect string
}

// SnapshotOf describes a session.
func SnapshotOf[S ~string](sess *Session) Snapshot[S] {
	t := sess.traffic
	s := Snapshot[S]{
		Peer: sess.peer, State: StateOpen, Lanes: sess.Lanes(), Rails: sess.Rails(),
		MessagesSent: t.MessagesSent, BytesSent: t.BytesSent, MessagesReceived: t.MessagesReceived, BytesReceived: t.BytesReceived,
		HandlersRunning: sess.activeIn.running, HandlersWaiting: len(sess.activeIn.waiting.appendTo(nil)),
	}
	switch {
	case sess.ended != nil:
		s.State, s.Error = StateEnded, listing.Redact(sess.ended, sess.worker.config.Secret)
	case sess.resuming():
		s.State, s.Error = StateReconnecting, listing.Redact(errors.New(sess.recovery.describeLoss()), sess.worker.config.Secret)
	case sess.closing.begun:
		s.State = StateClosing
	case sess.primary == nil:
		s.State = StateConnecting
	}
	if rc := sess.recovery; rc != nil && rc.count > 0 {
		s.Reconnects, s.LastReconnect = rc.count, rc.last
	}
	for _, r := range sess.Refusals() {
		if s.Refusals == nil {
			s.Refusals = map[string]string{}
		}
		s.Refusals[r.Lane] = listing.Redact(r.Err, sess.worker.config.Secret)
	}
	if sess.lane != "" {
		s.EagerLimit, s.PieceSize = sess.policy.EagerLimit(), sess.policy.Piece(math.MaxInt)
		s.ReadThreshold, s.WriteThreshold = threshold(sess.policy.MayRead), threshold(sess.policy.MayWrite)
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

// Recent returns the sessions that have not ended, and then the last n that have.
func (w *Worker) Recent(n int) []*Session {
	return append(slices.Collect(maps.Values(w.sessions)), w.ended[max(len(w.ended)-n, 0):]...)
}
