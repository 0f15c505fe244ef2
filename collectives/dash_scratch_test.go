package collectives

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

// An engine that is short of threads, or has found its core crowded while spinning, takes
// no short cut. So on a busy machine only this test has a dash receive anything.
func TestWholeDashThroughScratch(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(64))
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	comms, err := Local(ctx, 2, WithSetting("TAGWIRE_SPIN", "0"), WithSetting("TAGWIRE_ALGORITHM", "recursive-doubling"))
	require.NoError(t, err)
	c, other := comms[0], comms[1]
	defer c.Abort(nil)
	defer other.Abort(nil)

	// The lock keeps the other rank's message in the ring until the dash looks for it.
	allReduce := func(ours, theirs []int) (whole bool) {
		a := &args{kind: schedule.AllReduce, op: Sum, dstBuf: mem.Of(ours), srcBuf: mem.Of(ours)}
		require.NoError(t, a.check(c))
		c.hub.Lock()
		a.plan = c.plan(a)
		req := other.IAllReduce(mem.Of(theirs), mem.Of(theirs), Sum)
		whole = c.mayDash(a) && c.dash(a)
		if !whole {
			var k *call
			if k, err = c.begin(a, nil); err == nil {
				k.Await(ctx)
				_, err = k.Collect()
			}
		}
		c.hub.Unlock()
		require.NoError(t, err)
		require.Positive(t, a.plan.Scratch)
		require.NoError(t, WaitAll(ctx, req))
		return whole
	}
	// Greetings, credit or a link that has gone to sleep may each stop one.
	for i, wholes := 0, 0; wholes < 10; i++ {
		require.NoError(t, ctx.Err(), "%d of %d calls were dashed wholly", wholes, i)
		ours, theirs := []int{i, 1}, []int{2 * i, -i}
		if allReduce(ours, theirs) {
			wholes++
		} else {
			// A call of several rounds leaves the world's tasks hot, beside the link.
			time.Sleep(5 * time.Millisecond)
			require.NoError(t, Send(ctx, other, []byte{0}, 0, 0))
			_, err = Recv(ctx, c, []byte{0}, 1, 0)
			require.NoError(t, err)
		}
		require.Equal(t, []int{3 * i, 1 - i}, ours)
		require.Equal(t, ours, theirs)
	}
}

// With no eager messages, a dash stops at its first send.
func TestCallTakesOverTheScratchOfItsDash(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	comms, err := Local(ctx, 2, WithSetting("TAGWIRE_EAGER_LIMIT", "0"))
	require.NoError(t, err)
	dst, scratch := schedule.Span{Area: schedule.Dst, Len: 1}, schedule.Span{Area: schedule.Scratch, Len: 1}
	values := [2][]int{{3}, {4}}
	var reqs []Request
	for rank, c := range comms {
		defer c.Abort(nil)
		a := &args{kind: schedule.AllReduce, op: Sum, dstBuf: mem.Of(values[rank]), srcBuf: mem.Of(values[rank])}
		require.NoError(t, a.prepare(c))
		c.hub.Lock()
		a.plan = c.plan(a)
		a.plan.Plan = &schedule.Plan{Scratch: 1, Streams: []schedule.Stream{{Rounds: []schedule.Round{
			{{Action: schedule.Copy, To: scratch, A: dst}},
			{{Action: schedule.Send, Peer: 1 - rank, A: scratch}, {Action: schedule.RecvReduce, Peer: 1 - rank, To: dst, A: dst}},
		}}}}
		whole := c.dash(a)
		c.hub.Unlock()
		require.False(t, whole)
		require.Equal(t, position{round: 1}, a.dashed)
		reqs = append(reqs, c.start(a))
	}
	require.NoError(t, WaitAll(ctx, reqs...))
	require.Equal(t, [2][]int{{7}, {7}}, values)
}
