package ringlib_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/examples/ringlib"
	"github.com/tagwire/tagwire/worker"
)

// eachRank joins size workers in a ring, and runs fn on all ranks at once.
func eachRank(t *testing.T, size int, fn func(rank int, r *ringlib.Ring), opts ...worker.Option) {
	t.Helper()
	workers, addresses := make([]*worker.Worker, size), make([]worker.Address, size)
	for rank := range size {
		w, err := worker.New(opts...)
		require.NoError(t, err)
		t.Cleanup(func() { _ = w.Close(context.Background()) }) // which reports a ring that was cut
		workers[rank], addresses[rank] = w, w.Address()
	}
	rings := make([]*ringlib.Ring, size)
	for rank, w := range workers {
		var err error
		rings[rank], err = ringlib.Join(t.Context(), w, rank, addresses)
		require.NoError(t, err)
	}
	var ranks sync.WaitGroup
	for rank, r := range rings {
		ranks.Go(func() { fn(rank, r) })
	}
	ranks.Wait()
}

// multiples returns 0, factor, 2·factor and so on.
func multiples(count, factor int) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = float64(i * factor)
	}
	return values
}

func TestResults(t *testing.T) {
	for _, lane := range []string{"self", "tcp"} {
		for _, size := range []int{1, 2, 5} {
			t.Run(fmt.Sprint(lane, "/", size), func(t *testing.T) {
				eachRank(t, size, func(rank int, r *ringlib.Ring) {
					for _, count := range []int{0, 3, 200_001} {
						values := multiples(count, rank+1)
						assert.NoError(t, r.AllReduce(t.Context(), values))
						assert.Equal(t, multiples(count, size*(size+1)/2), values)

						values = multiples(count, rank+1)
						assert.NoError(t, r.Broadcast(t.Context(), values, size/2))
						assert.Equal(t, multiples(count, size/2+1), values)
					}
				}, worker.WithLanes(lane))
			})
		}
	}
}

func TestOneFailureReachesEveryRank(t *testing.T) {
	eachRank(t, 4, func(rank int, r *ringlib.Ring) {
		if rank == 2 {
			assert.ErrorContains(t, r.Broadcast(t.Context(), nil, 9), "root 9")
			return
		}
		assert.Error(t, r.AllReduce(t.Context(), make([]float64, 8)))
	})
}

func TestLengthsMustAgree(t *testing.T) {
	eachRank(t, 2, func(rank int, r *ringlib.Ring) {
		err := r.Broadcast(t.Context(), make([]float64, 2-rank), 0)
		if rank == 1 {
			assert.ErrorIs(t, err, endpoint.ErrTruncated)
		}
	})
	eachRank(t, 2, func(rank int, r *ringlib.Ring) {
		err := r.Broadcast(t.Context(), make([]float64, 1+rank), 0)
		if rank == 1 {
			assert.ErrorContains(t, err, "rank 0 sent 8 bytes, not 16")
		}
	})
}
