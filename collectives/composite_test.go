package collectives_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestAllToAllNew(t *testing.T) {
	block := func(from, to int) []int32 {
		return slices.Repeat([]int32{int32(from), int32(to)}, []int{0, 1, 30_000}[(from+2*to)%3])
	}
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 3, func(r rank) {
			var blocks, want [][]int32
			for peer := range r.Size() {
				blocks, want = append(blocks, block(r.Rank(), peer)), append(want, block(peer, r.Rank()))
			}
			got, err := collectives.AllToAllNew(r.ctx, r.Comm, blocks)
			require.NoError(r, err)
			assert.True(r, slices.EqualFunc(want, got, slices.Equal))
			assert.Equal(r, len(got[1]), cap(got[1]), "an append would overwrite the next block")
		})
	})
}

func TestAllToAllNewFailsOnEveryRank(t *testing.T) {
	for text, odd := range map[string]func(r rank) error{
		"AllToAllNew: there are 1 blocks and 2 ranks": func(r rank) error {
			_, err := collectives.AllToAllNew(r.ctx, r.Comm, [][]int32{{1}})
			return err
		},
		"AllToAllV(float32)": func(r rank) error {
			_, err := collectives.AllToAllNew(r.ctx, r.Comm, [][]float32{{1}, {2}})
			return err
		},
		"called AllToAllNew": func(r rank) error {
			return collectives.AllToAll(r.ctx, r.Comm, make([]int64, 2), make([]int64, 2))
		},
	} {
		localRanks(t, 2, func(r rank) {
			if r.Rank() == 1 {
				assert.ErrorContains(t, odd(r), text)
				return
			}
			_, err := collectives.AllToAllNew(r.ctx, r.Comm, [][]int32{{1}, {2}})
			assert.ErrorContains(t, err, text)
		})
	}
}

func TestDupHasTheSameRanksAndItsOwnTraffic(t *testing.T) {
	localRanks(t, 3, func(r rank) {
		dup, err := r.Dup(r.ctx)
		require.NoError(t, err)
		assert.Equal(t, [2]int{r.Rank(), 3}, [2]int{dup.Rank(), dup.Size()})
		sent := r.ISend(mem.Buffer{}, r.Rank(), 1)
		require.NoError(t, collectives.Send[byte](r.ctx, dup, nil, r.Rank(), 2))
		for tag, c := range slices.Backward([]*collectives.Comm{r.Comm, dup}) {
			status, err := collectives.Recv[byte](r.ctx, c, nil, r.Rank(), collectives.AnyTag)
			require.NoError(t, err)
			assert.Equal(t, tag+1, status.Tag)
		}
		assert.NoError(t, collectives.WaitAll(r.ctx, sent))
		assert.NoError(t, dup.Close(r.ctx))
	})
}

func TestAllReduceValue(t *testing.T) {
	localRanks(t, 3, func(r rank) {
		best, err := collectives.AllReduceValue(r.ctx, r.Comm, collectives.Loc[int]{Value: r.Rank() % 2, Index: r.Rank()}, collectives.MaxLoc)
		require.NoError(t, err)
		assert.Equal(t, collectives.Loc[int]{Value: 1, Index: 1}, best)
	})
	localRanks(t, 1, func(r rank) {
		_, err := collectives.AllReduceValue(r.ctx, r.Comm, "text", collectives.Sum)
		assert.ErrorContains(t, err, "string")
	})
}

func TestExScanWithAFactorLeavesRankZeroAlone(t *testing.T) {
	localRanks(t, 3, func(r rank) {
		values := []float64{1}
		require.NoError(t, collectives.ExScan(r.ctx, r.Comm, values, values, collectives.PreMulSum(10)))
		assert.Equal(t, [][]float64{{1}, {10}, {20}}[r.Rank()], values)
	})
}
