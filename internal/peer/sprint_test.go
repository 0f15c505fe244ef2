package peer

import (
	"bytes"
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/heaplink"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/ring"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

// looped returns a hub's connection to itself. The lock is held until the test ends, so
// nothing moves but by the test's calls.
func looped(t *testing.T) *Conn {
	h, err := NewHub(Config{EagerLimit: -1, UnexpectedLimit: 64 << 20, Logger: slog.New(slog.DiscardHandler)})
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

func TestRecvNowTakesOnlyWhatMatchingWould(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*Conn)
		room   int
		tag    uint64
		taken  bool
	}{
		"the next frame fits": {room: 3, tag: 7, taken: true},
		"it has another tag":  {room: 3, tag: 8},
		"it is too long":      {room: 2, tag: 7},
		"an older receive is posted": {room: 3, tag: 7, before: func(c *Conn) {
			c.hub.StartRecv(mem.Of(make([]byte, 3)), tagmatch.Tag(7))
		}},
		"an older message is queued": {room: 3, tag: 7, before: func(c *Conn) {
			c.SendNow(nil, 7, wire.Stamp{})
			c.hub.Poll()
		}},
		"a notice comes first":   {room: 3, tag: 7, before: func(c *Conn) { c.Notify(nil) }},
		"it came without credit": {room: 3, tag: 7, before: (*Conn).takeBackCredit},
	} {
		t.Run(name, func(t *testing.T) {
			conn, buf := looped(t), make([]byte, c.room)
			if c.before != nil {
				c.before(conn)
			}
			require.True(t, conn.SendNow([]byte("abc"), 7, wire.Stamp{}))
			status, taken := conn.hub.RecvNow(buf, 0, tagmatch.Tag(c.tag))
			require.Equal(t, c.taken, taken)
			if !taken {
				assert.Equal(t, make([]byte, c.room), buf)
				return
			}
			assert.Equal(t, request.Status{Source: conn.peer, Tag: 7, Len: 3}, status)
			assert.Equal(t, "abc", string(buf))
		})
	}
}

func TestRecvNowReturnsCreditAndShowsLife(t *testing.T) {
	c, body := looped(t), make([]byte, 4<<10)
	h := c.hub
	for range 3 * firstWindow / len(body) {
		c.liveness.heard = false
		require.True(t, c.SendNow(body, 7, wire.Stamp{}))
		_, taken := h.RecvNow(body, 0, tagmatch.Tag(7))
		require.True(t, taken)
		require.True(t, c.liveness.heard)
		require.Equal(t, h.budget.total, h.budget.free+c.credit.given)
		h.Poll() // any credit
	}
}

func TestABurstTakesOnlyWhatMatchingWould(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*Conn)
		into   mem.Buffer
		tag    uint64
		taken  bool
	}{
		"the next frame fits":    {into: mem.Of(make([]byte, 3)), tag: 7, taken: true},
		"it has another tag":     {into: mem.Of(make([]byte, 3)), tag: 8},
		"it is too long":         {into: mem.Of(make([]byte, 2)), tag: 7},
		"the buffer has gaps":    {into: mem.Strided(make([]byte, 6), 3, 1, 2), tag: 7},
		"a probe is older":       {into: mem.Of(make([]byte, 3)), tag: 7, before: func(c *Conn) { c.hub.StartProbe(tagmatch.Any()) }},
		"a notice comes first":   {into: mem.Of(make([]byte, 3)), tag: 0, before: func(c *Conn) { c.Notify(nil) }},
		"it came without credit": {into: mem.Of(make([]byte, 3)), tag: 7, before: (*Conn).takeBackCredit},
	} {
		t.Run(name, func(t *testing.T) {
			conn := looped(t)
			if c.before != nil {
				c.before(conn)
			}
			op := conn.hub.StartRecv(c.into, tagmatch.Tag(c.tag))
			require.True(t, conn.SendNow([]byte("abc"), 7, wire.Stamp{}))
			require.Equal(t, c.taken, conn.takeBurst())
			require.Equal(t, c.taken, !op.Handle().Pending())
		})
	}
}

func TestBurstsReturnJustTheCreditThatWasSpent(t *testing.T) {
	c := looped(t)
	h := c.hub
	for round := range 3 * firstWindow / wire.Cost(0) / ring.MaxShort {
		var got [ring.MaxShort + 1][]byte
		var ops [len(got)]*request.Op
		for n := range got {
			got[n] = make([]byte, n)
			ops[n] = h.StartRecv(mem.Of(got[n]), tagmatch.Tag(7))
			require.True(t, c.SendNow(bytes.Repeat([]byte{byte(round)}, n), 7, wire.Stamp{}))
		}
		require.True(t, c.takeBurst())
		for n, op := range ops {
			status, err := op.Collect()
			require.NoError(t, err)
			require.Equal(t, request.Status{Source: c.peer, Tag: 7, Len: n}, status)
			require.Equal(t, bytes.Repeat([]byte{byte(round)}, n), got[n])
		}
		h.Poll() // any credit
		require.Equal(t, c.credit.have, c.credit.given)
		require.Equal(t, h.budget.total, h.budget.free+c.credit.given)
	}
}

// Were it to, the background goroutine would leave transfers to a caller that never polls.
func TestRecvOfAQueuedMessageDoesNotCountAsPolling(t *testing.T) {
	c := looped(t)
	require.True(t, c.SendNow(nil, 7, wire.Stamp{}))
	c.hub.Poll()
	for range 10_000 {
		_, taken := c.hub.RecvNow(nil, 0, tagmatch.Tag(7))
		require.False(t, taken)
	}
	assert.NotNil(t, c.hub.Sprinter(), "the sprints are used up")
}
