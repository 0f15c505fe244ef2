package collectives_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tl/mem"
)

// No send is buffered, so each of these orders would deadlock if taken in turn.
func TestBatchInAnyOrder(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		const size = 3
		lengths := []int{300_000, 0, 9, 70_000} // between each pair, with one tag
		block := func(from, to, i int) []byte { return workertest.Pattern(uint64(from*100+to*10+i), lengths[i]) }
		job(t, lane, size, func(r rank) {
			for _, order := range []func(sends, recvs []collectives.Transfer) []collectives.Transfer{
				func(sends, recvs []collectives.Transfer) []collectives.Transfer { return slices.Concat(sends, recvs) },
				func(sends, recvs []collectives.Transfer) []collectives.Transfer { return slices.Concat(recvs, sends) },
				func(sends, recvs []collectives.Transfer) []collectives.Transfer {
					return slices.Concat(sends[:r.Rank()], recvs, sends[r.Rank():])
				},
			} {
				var sends, recvs []collectives.Transfer
				var got, want [][]byte
				for i, n := range lengths {
					for peer := range size {
						from := size - 1 - peer
						got, want = append(got, make([]byte, n)), append(want, block(from, r.Rank(), i))
						sends = append(sends, collectives.SendTo(mem.Of(block(r.Rank(), peer, i)), peer, 4))
						recvs = append(recvs, collectives.RecvFrom(mem.Of(got[len(got)-1]), from, 4))
					}
				}
				require.NoError(r, collectives.BatchSendRecv(r.ctx, r.Comm, order(sends, recvs)...))
				for i := range got {
					workertest.RequireBytes(r, want[i], got[i])
				}
			}
		}, collectives.WithSetting("TAGWIRE_EAGER_LIMIT", "0"))
	})
}

func TestBatchWithNothingToDo(t *testing.T) {
	comms, ctx := local(t, 2)
	buf := mem.Of([]int{1})
	assert.NoError(t, collectives.BatchSendRecv(ctx, comms[0]))
	assert.NoError(t, collectives.BatchSendRecv(ctx, comms[0],
		collectives.SendTo(buf, collectives.NoRank, 0), collectives.RecvFrom(buf, collectives.NoRank, 0)))
}

func TestFailedBatchLeavesNoReceivePosted(t *testing.T) {
	comms, ctx := local(t, 2)
	c, got := comms[0], []int{0}
	waiting := collectives.RecvFrom(mem.Of(got), 1, 0)
	assert.ErrorContains(t, collectives.BatchSendRecv(ctx, c, waiting, collectives.SendTo(mem.Of([]int{1}), 2, 0)), "rank 2")
	assert.ErrorIs(t, collectives.BatchSendRecv(expired(t), c, waiting), context.DeadlineExceeded)
	assert.ErrorIs(t, collectives.BatchSendRecv(ctx, c, waiting,
		collectives.SendTo(mem.Of([]int{1, 2}), 0, 1), collectives.RecvFrom(mem.Of([]int{0}), 0, 1)), endpoint.ErrTruncated)

	require.NoError(t, collectives.Send(ctx, comms[1], []int{7}, 0, 0))
	later, _, err := collectives.RecvNew[int](ctx, c, 1, 0)
	require.NoError(t, err)
	assert.Equal(t, [][]int{{0}, {7}}, [][]int{got, later})
}

func TestBatchRefusesAReceiveThatOverlaps(t *testing.T) {
	comms, ctx := local(t, 1)
	buf := make([]int, 20)
	send := func(from, to int) collectives.Transfer { return collectives.SendTo(mem.Of(buf[from:to]), 0, 0) }
	recv := func(from, to int) collectives.Transfer { return collectives.RecvFrom(mem.Of(buf[from:to]), 0, 0) }
	for says, batch := range map[string][]collectives.Transfer{
		"0 and 1": {send(0, 4), recv(0, 4)},
		"1 and 3": {send(0, 2), recv(5, 7), send(0, 2), recv(4, 6)},
		"0 and 2": {recv(7, 9), send(1, 2), send(0, 8), recv(10, 20)},
	} {
		assert.ErrorContains(t, collectives.BatchSendRecv(ctx, comms[0], batch...), "transfers "+says+" of the batch overlap")
	}
	assert.NoError(t, collectives.BatchSendRecv(ctx, comms[0], recv(4, 8), send(0, 4), send(0, 4), recv(8, 12), send(5, 5), recv(1, 1)))
}
