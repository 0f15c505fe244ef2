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

// looped returns a worker's connection to itself. The lock is held until the test ends, so
// nothing moves but by the test's calls.
func looped(t *testing.T) *Session {
	h, err := NewWorker(Config{EagerLimit: -1, UnexpectedLimit: 64 << 20, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	h.Lock()
	c := h.Open(tagmatch.PeerIDFrom(1))
	t.Cleanup(func() {
		c.Abort(errors.New("the test is over"))
		h.Unlock()
		h.Close()
	})
	c.Attach(Attachment{Link: heaplink.Loop(), Costs: heaplink.Costs()})
	h.Poll() // the first credit
	return c
}

func TestTryRecvTakesOnlyWhatMatchingWould(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*Session)
		room   int
		tag    uint64
		taken  bool
	}{
		"the next frame fits": {room: 3, tag: 7, taken: true},
		"it has another tag":  {room: 3, tag: 8},
		"it is too long":      {room: 2, tag: 7},
		"an older receive is posted": {room: 3, tag: 7, before: func(c *Session) {
			c.worker.Plain().StartRecv(&Receive{Selector: tagmatch.Tag(7), Buffer: mem.Of(make([]byte, 3))})
		}},
		"an older message is queued": {room: 3, tag: 7, before: func(c *Session) {
			trySend(c, nil)
			c.worker.Poll()
		}},
		"a notice comes first":   {room: 3, tag: 7, before: func(c *Session) { c.worker.Plain().Notify(c, nil) }},
		"it came without credit": {room: 3, tag: 7, before: (*Session).takeBackCredit},
	} {
		t.Run(name, func(t *testing.T) {
			session, buf := looped(t), make([]byte, c.room)
			if c.before != nil {
				c.before(session)
			}
			require.True(t, trySend(session, []byte("abc")))
			status, taken := session.worker.Plain().TryRecv(&Receive{Selector: tagmatch.Tag(c.tag), Buffer: mem.Of[byte](buf)})
			require.Equal(t, c.taken, taken)
			if !taken {
				assert.Equal(t, make([]byte, c.room), buf)
				return
			}
			assert.Equal(t, request.Status{Source: session.peer, Tag: 7, Len: 3}, status)
			assert.Equal(t, "abc", string(buf))
		})
	}
}

func TestTryRecvReturnsCreditAndShowsLife(t *testing.T) {
	c, body := looped(t), make([]byte, 4<<10)
	h := c.worker
	for range 3 * firstWindow / len(body) {
		c.liveness.heard = false
		require.True(t, trySend(c, body))
		_, taken := h.Plain().TryRecv(&Receive{Selector: tagmatch.Tag(7), Buffer: mem.Of[byte](body)})
		require.True(t, taken)
		require.True(t, c.liveness.heard)
		require.Equal(t, h.budget.total, h.budget.free+c.credit.given)
		h.Poll() // any credit
	}
}

// Were it to, the background goroutine would leave transfers to a caller that never polls.
func TestRecvOfAQueuedMessageDoesNotCountAsPolling(t *testing.T) {
	c := looped(t)
	require.True(t, trySend(c, nil))
	c.worker.Poll()
	for range 10_000 {
		_, taken := c.worker.Plain().TryRecv(&Receive{Selector: tagmatch.Tag(7), Buffer: mem.Of[byte](nil)})
		require.False(t, taken)
	}
	assert.NotNil(t, c.worker.SoleSource(), "the fast path is used up")
}

func trySend(c *Session, data []byte) bool {
	return c.worker.Plain().TrySend(c, mem.Of(data), Envelope{Tag: 7})
}
