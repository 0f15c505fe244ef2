package collectives

import (
	"cmp"
	"context"
	"errors"

	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// The ID of each of a communicator's scopes is its context, followed by one of these numbers in
// the low two bits. Scope 0 carries the job's notices.
const (
	messageScope = iota + 1
	collectiveScope
	libraryScope
	scopeBits = 2
)

// scopes has a communicator's three spaces of tags. Its methods need no lock.
type scopes struct {
	messages    *worker.Scope // sends and receives by rank
	collectives *worker.Scope
	library     *worker.Scope // see Comm.Scope
}

func newScopes(w *worker.Worker, context uint64) scopes {
	base := context << scopeBits
	return scopes{w.Scope(base | messageScope), w.Scope(base | collectiveScope), w.Scope(base | libraryScope)}
}

func (s *scopes) all() [3]*worker.Scope {
	return [...]*worker.Scope{s.messages, s.collectives, s.library}
}

// endSource fails the receives from a peer that no message has matched, now and from now on.
func (s *scopes) endSource(peer tagmatch.PeerID, cause error) {
	for _, scope := range s.all() {
		scope.EndSource(peer, cause)
	}
}

// endAnySource is endSource for the receives that take any source.
func (s *scopes) endAnySource(cause error) { s.endSource(tagmatch.PeerID{}, cause) }

func (s *scopes) cancel(cause error) {
	for _, scope := range s.all() {
		scope.Cancel(cause)
	}
}

// discard is for a communicator that will never receive again.
func (s *scopes) discard(cause error) {
	for _, scope := range s.all() {
		scope.Discard(cause)
	}
}

// flush waits for the user's pending sends. lost is the error of the first send that has ever
// failed, and late is set if ctx ended first.
func (s *scopes) flush(ctx context.Context) (lost, late error) {
	for _, scope := range [...]*worker.Scope{s.messages, s.library} {
		err := scope.Flush(ctx)
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return lost, err
		}
		lost = cmp.Or(lost, err)
	}
	return lost, nil
}
