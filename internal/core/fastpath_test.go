package core

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/link/heaplink"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

// looped returns a worker's session to itself. The lock is held until the test ends, so
// nothing moves but by the test's calls.
func looped(t *testing.T) *Session {
	w, err := NewWorker(Config{EagerLimit: -1, UnexpectedLimit: 64 << 20, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	w.Lock()
	sess := w.Open(tagmatch.PeerIDFrom(1))
	t.Cleanup(func() {
		sess.Abort(errors.New("the test is over"))
		w.Unlock()
		w.Close()
	})
	sess.Attach(Attachment{Link: heaplink.Loop(), Costs: heaplink.Costs()})
	sess.primary.Poll() // the first credit
	return sess
}

func TestTryRecvTakesOnlyWhatMatchingWould(t *testing.T) {
	for name, sess := range map[string]struct {
		before func(*Session)
		room   int
		tag    uint64
		taken  bool
	}{
		"the next frame fits": {room: 3, tag: 7, taken: true},
		"it has another tag":  {room: 3, tag: 8},
		"it is too long":      {room: 2, tag: 7},
		"an older receive is posted": {room: 3, tag: 7, before: func(sess *Session) {
			sess.worker.Plain().StartRecv(&Receive{Selector: tagmatch.Tag(7), Buffer: mem.Of(make([]byte, 3))})
		}},
		"an older message is queued": {room: 3, tag: 7, before: func(sess *Session) {
			trySend(sess, nil)
			sess.primary.Poll()
		}},
		"a receive for another tag is posted": {room: 3, tag: 7, taken: true, before: func(sess *Session) {
			sess.worker.Plain().StartRecv(&Receive{Selector: tagmatch.Tag(8)})
		}},
		"a message with another tag is queued": {room: 3, tag: 7, taken: true, before: func(sess *Session) {
			sess.worker.Plain().TrySend(sess, &Send{Tag: 8})
			sess.primary.Poll()
		}},
		"a notice comes first":   {room: 3, tag: 7, before: func(sess *Session) { sess.worker.Plain().Notify(sess, nil) }},
		"it came without credit": {room: 3, tag: 7, before: (*Session).reclaimCredit},
	} {
		t.Run(name, func(t *testing.T) {
			session, buf := looped(t), make([]byte, sess.room)
			if sess.before != nil {
				sess.before(session)
			}
			require.True(t, trySend(session, []byte("abc")))
			status, taken := session.worker.Plain().TryRecv(&Receive{Selector: tagmatch.Tag(sess.tag), Buffer: mem.Of[byte](buf)})
			require.Equal(t, sess.taken, taken)
			if !taken {
				assert.Equal(t, make([]byte, sess.room), buf)
				return
			}
			assert.Equal(t, request.Status{Source: session.peer, Tag: 7, Len: 3}, status)
			assert.Equal(t, "abc", string(buf))
		})
	}
}

func TestTryRecvReturnsCreditAndShowsLife(t *testing.T) {
	sess, body := looped(t), make([]byte, 4<<10)
	w := sess.worker
	for range 3 * firstWindow / len(body) {
		sess.liveness.heard = false
		require.True(t, trySend(sess, body))
		_, taken := w.Plain().TryRecv(&Receive{Selector: tagmatch.Tag(7), Buffer: mem.Of[byte](body)})
		require.True(t, taken)
		require.True(t, sess.liveness.heard)
		require.Equal(t, w.budget.total, w.budget.free+sess.credit.given)
		sess.primary.Poll() // any credit
	}
}

// Were it to, the background goroutine would leave transfers to a caller that never polls.
func TestRecvOfAQueuedMessageDoesNotCountAsPolling(t *testing.T) {
	sess := looped(t)
	require.True(t, trySend(sess, nil))
	sess.primary.Poll()
	for range 10_000 {
		_, taken := sess.worker.Plain().TryRecv(&Receive{Selector: tagmatch.Tag(7), Buffer: mem.Of[byte](nil)})
		require.False(t, taken)
	}
	assert.NotNil(t, sess.worker.SoleSource(), "the fast path is used up")
}

func trySend(sess *Session, data []byte) bool {
	return sess.worker.Plain().TrySend(sess, &Send{Buffer: mem.Of(data), Tag: 7})
}
