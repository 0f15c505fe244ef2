package core

import (
	"bytes"
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

// A backlog is a worker that has sent itself more messages than its budget holds. Message i has tag i.
type backlog struct {
	*Session
	t     *testing.T
	size  int
	held  int // how many came as eager messages
	sends []request.Handle
}

func newBacklog(t *testing.T, count, size int, sync func(i int) bool) *backlog {
	b := &backlog{Session: looped(t), t: t, size: size}
	b.worker.budget.total, b.worker.budget.free = b.credit.given, 0
	for i := range count {
		m := &Send{Buffer: mem.Of(b.message(i)), Tag: uint64(i), Sync: sync != nil && sync(i)}
		b.sends = append(b.sends, b.worker.Plain().StartSend(b.Session, m).Handle())
	}
	b.settle()
	b.held = count - b.out.pending
	require.Less(t, b.held, count/2)
	return b
}

func (b *backlog) message(i int) []byte { return bytes.Repeat([]byte{byte(i)}, b.size) }

// settle polls until every frame has had its answer.
func (b *backlog) settle() {
	for progressed := true; progressed && b.primary != nil; {
		progressed = b.primary.pollNow()
	}
}

func (b *backlog) start(buf []byte) *request.Op {
	return b.worker.Plain().StartRecv(&Receive{Selector: tagmatch.Any(), Buffer: mem.Of(buf)})
}

// expect receives the next message, which must be number i. It reports whether that took a round trip.
func (b *backlog) expect(i int) (waited bool) {
	buf := make([]byte, b.size)
	op := b.start(buf)
	waited = op.Handle().Pending()
	if waited {
		b.settle()
	}
	require.False(b.t, op.Handle().Pending())
	status, err := op.Collect()
	require.NoError(b.t, err)
	require.EqualValues(b.t, i, status.Tag)
	require.Equal(b.t, b.message(i), buf)
	require.GreaterOrEqual(b.t, b.worker.budget.free, 0)
	return waited
}

// expectHeld receives the eager messages. The grants that this leads to have not been sent on return.
func (b *backlog) expectHeld() {
	for i := range b.held {
		require.False(b.t, b.expect(i))
	}
	require.True(b.t, b.in.announced.Get(0, 0).prefetching)
}

func (b *backlog) requireNoLeak() {
	b.Abort(errors.New("the test is over"))
	assert.Equal(b.t, b.worker.budget.total, b.worker.budget.free)
	assert.Zero(b.t, b.in.records)
}

func TestBacklogDrainsInFewRoundTrips(t *testing.T) {
	const count = 5000
	for _, size := range []int{8, 1000} {
		b := newBacklog(t, count, size, nil)
		roundTrips := 0
		for i := range count {
			if b.expect(i) {
				roundTrips++
			}
			require.LessOrEqual(t, count-b.out.pending-(i+1), b.worker.budget.total/wire.Cost(size), "more are held than the budget allows")
		}
		assert.LessOrEqual(t, roundTrips, 2*count/b.held)
		assert.EqualValues(t, count, b.traffic.MessagesReceived)
		b.requireNoLeak()
	}
}

func TestEarlyGrantsGoInBatches(t *testing.T) {
	b := newBacklog(t, 2000, 8, nil)
	batches := 0
	for i := range b.held {
		before := len(b.control)
		b.expect(i)
		if len(b.control) > before {
			batches++
		}
	}
	assert.LessOrEqual(t, batches, prefetchShare)
	assert.Greater(t, len(b.control), b.held/2)
}

func TestSynchronousSendIsNotPrefetched(t *testing.T) {
	const sync = 600
	b := newBacklog(t, 2000, 8, func(i int) bool { return i == sync })
	for i := range sync {
		b.expect(i)
	}
	b.settle()
	assert.True(t, b.sends[sync].Pending())
	assert.False(t, b.sends[sync+1].Pending())
	assert.True(t, b.expect(sync))
	assert.False(t, b.expect(sync+1))
}

func TestSendIsCancelledDuringItsPrefetch(t *testing.T) {
	b := newBacklog(t, 2000, 8, nil)
	b.expectHeld()
	matched := b.start(make([]byte, 8))
	for number := range uint64(2) {
		b.out.announced.Get(number, 0).cancel(context.Canceled)
	}
	b.settle()
	_, err := matched.Collect()
	require.ErrorIs(t, err, endpoint.ErrAborted)
	b.expect(b.held + 2)
	b.requireNoLeak()
}

func TestReceiveMatchesDuringAPrefetch(t *testing.T) {
	b := newBacklog(t, 2000, 8, nil)
	b.expectHeld()
	short, whole := make([]byte, 3), make([]byte, 8)
	truncated, cancelled := b.start(short), b.start(whole)
	b.in.announced.Get(1, 0).receive.Cancel(context.Canceled)
	b.settle()

	status, err := truncated.Collect()
	require.ErrorIs(t, err, endpoint.ErrTruncated)
	assert.Equal(t, 8, status.Len)
	assert.Equal(t, b.message(b.held)[:3], short)
	_, err = cancelled.Collect()
	require.NoError(t, err)
	assert.Equal(t, b.message(b.held+1), whole)
	assert.True(t, b.worker.Plain().matched.empty())
	b.requireNoLeak()
}

func TestCloseKeepsEveryMessageWhoseSendSucceeded(t *testing.T) {
	b := newBacklog(t, 2000, 8, nil)
	b.expectHeld()
	granted := b.held + int(b.in.prefetchable.first().number)
	b.BeginClose()
	b.settle()
	require.ErrorIs(t, b.ended, endpoint.ErrClosed)
	for i := b.held; i < granted; i++ {
		assert.False(t, b.expect(i))
	}
	assert.EqualValues(t, granted, b.traffic.MessagesSent)
	assert.Zero(t, b.worker.Plain().unexpected.Len())
}

func TestPrefetchedMessageMustComeWhole(t *testing.T) {
	b := newBacklog(t, 2000, 16, nil)
	b.expectHeld()
	assert.ErrorContains(t, b.dispatch(wire.Header(wire.Piece, 0, 8, 0), make([]byte, 8)), "not the whole")
}
