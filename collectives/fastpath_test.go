package collectives

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// Only a faulty peer, or a type whose hash collides, gives a message the right signature and
// the wrong length. So rank 0 forges one.
func TestFastPathRefusesAMessageOfTheWrongLength(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	comms, err := Local(ctx, 2, WithLanes("self"), WithSetting("TAGWIRE_ALGORITHM", "recursive-doubling"))
	require.NoError(t, err)
	forger, c := comms[0], comms[1]
	defer forger.Abort(nil)
	defer c.Abort(nil)
	values, src := make([]int64, 2), []int64{1, 2}
	require.NoError(t, WaitAll(ctx, forger.IAllReduce(mem.Of(make([]int64, 2)), mem.Of(src), Sum), c.IAllReduce(mem.Of(values), mem.Of(src), Sum)))

	a := args{kind: schedule.AllReduce, op: Sum, dstBuf: mem.Of(values), srcBuf: mem.Of(src)}
	require.NoError(t, a.prepare(c))
	p := a.plan
	require.True(t, p.short)
	forged := worker.Send{
		To: forger.endpoints[1].Load(), Buffer: mem.Of([]int64{3}),
		Tag: streamTag(2, p.Streams[0].Channel) | uint64(p.signature.tag), Immediate: p.signature.immediate,
	}

	// The fast path takes a message only if nothing has polled it, and its link is the only busy one.
	var mismatch error
	for mismatch == nil {
		require.NoError(t, forger.scopes.collectives.Send(ctx, &forged))
		var finished bool
		c.job.lock()
		_, finished, mismatch = c.runWithoutWaiting(&a, p)
		c.job.unlock()
		require.False(t, finished)
		if mismatch == nil {
			_, err := c.scopes.collectives.Recv(ctx, &worker.Receive{Selector: tagmatch.Any(), Buffer: mem.Of(values)})
			require.NoError(t, err)
			require.NoError(t, ctx.Err(), "the fast path never took the message")
		}
	}
	require.ErrorIs(t, mismatch, ErrMismatch)
	require.ErrorContains(t, mismatch, "expecting 16 bytes from rank 0, which sent 8")

	require.NoError(t, forger.scopes.collectives.Send(ctx, &forged))
	require.ErrorIs(t, AllReduce(ctx, c, values, src, Sum), ErrMismatch, "on either path")
	require.ErrorContains(t, c.Barrier(ctx), "the communicator is broken")
}
