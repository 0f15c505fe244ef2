package collectives_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// The linear algorithm reduces values that rank 0 has stored, and recursive doubling reduces a
// message as it arrives. Here that message arrives during the other reduction.
func TestRankRunsItsOperatorOnOneGoroutineAtATime(t *testing.T) {
	comms, ctx := local(t, 2)
	var calls atomic.Int32
	var overlapped atomic.Bool
	first, second := make(chan struct{}), make(chan struct{})
	sum := func(dst, a, b []int64) { dst[0] = a[0] + b[0] }
	ops := []collectives.Op{collectives.NewOp("sum", true, func(dst, a, b []int64) {
		sum(dst, a, b)
		if calls.Add(1) == 2 {
			close(second)
			return
		}
		close(first)
		select {
		case <-second:
			overlapped.Store(true)
		case <-time.After(200 * time.Millisecond):
		}
	}), collectives.NewOp("sum", true, sum)}

	var sums [2][2]int64
	start := func(rank, call int) collectives.Request {
		require.NoError(t, comms[rank].SetAlgorithm([]string{"linear", "recursive-doubling"}[call]))
		return comms[rank].IAllReduce(mem.Of(sums[rank][call:][:1]), mem.Of([]int64{1}), ops[rank])
	}
	stored, arriving := start(0, 0), start(0, 1)
	peerStored := start(1, 0)
	<-first
	peerArriving := start(1, 1)
	require.NoError(t, collectives.WaitAll(ctx, arriving, stored, peerStored, peerArriving))
	assert.Equal(t, [2][2]int64{{2, 2}, {2, 2}}, sums)
	assert.False(t, overlapped.Load())
}
