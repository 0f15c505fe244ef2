package core

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
)

func TestScopeDoesNotCollectTheSendsOfOthers(t *testing.T) {
	sess := looped(t)
	busy, idle := sess.worker.Scope(1), sess.worker.Scope(2)
	for range 1000 {
		busy.StartSend(sess, &Send{Sync: true})
	}
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		idle.Sends()
		idle.Cancel(context.Canceled)
	}))
	assert.Len(t, busy.Sends(), 1000)
	busy.Cancel(context.Canceled)
	assert.Empty(t, busy.Sends())
	assert.Zero(t, sess.out.pending)
}

func TestEndOfASessionVisitsOnlyScopesWithReceives(t *testing.T) {
	w := looped(t).worker
	peer := tagmatch.PeerIDFrom(2)
	for id := range uint64(1000) {
		w.Scope(id)
	}
	receive := func() *request.Op { return w.Scope(7).StartRecv(&Receive{Selector: tagmatch.Any().From(peer)}) }
	gone := errors.New("it has gone")
	for range 2 {
		sess, op := w.Open(peer), receive()
		assert.Equal(t, []*Scope{w.Scope(7)}, w.scopes.receiving.appendTo(nil))
		sess.Fail(gone)
		_, err := op.Collect()
		require.ErrorIs(t, err, gone)
		assert.True(t, w.scopes.receiving.empty())
	}
}

func TestAbortKeepsTheMessagesOfAnEarlierSession(t *testing.T) {
	w := looped(t).worker
	peer := tagmatch.PeerIDFrom(2)
	keep := func(sess *Session, tag uint64) { sess.keepEager(wire.EagerHeader(0, tag, 0), nil, nil) }
	earlier := w.Open(peer)
	keep(earlier, 1)
	keep(earlier, 2)
	earlier.Fail(errors.New("it has gone"))
	later := w.Open(peer)
	keep(later, 3)
	later.Abort(context.Canceled)
	assert.Equal(t, []Arrival{{Peer: peer, Tag: 1, Held: true}, {Peer: peer, Tag: 2, Held: true}}, w.Unmatched())
}
