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
	var ranks sync.WaitGroup
	for rank, r := range join(t, size, opts...) {
		ranks.Go(func() { fn(rank, r) })
	}
	ranks.Wait()
}

func join(t testing.TB, size int, opts ...worker.Option) []*ringlib.Ring {
	t.Helper()
	workers, addresses := make([]*worker.Worker, size), make([]worker.Address, size)
	for rank := range size {
		w, err := worker.New(opts...)
		require.NoError(t, err)
		t.Cleanup(func() { _ = w.Close(context.Background()) }) // its error is for the endpoints that a test aborted
		workers[rank], addresses[rank] = w, w.Address()
	}
	rings := make([]*ringlib.Ring, size)
	for rank, w := range workers {
		var err error
		rings[rank], err = ringlib.Join(t.Context(), w, rank, addresses)
		require.NoError(t, err)
	}
	return rings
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
	for _, lane := range []string{"self", "shm", "tcp"} {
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

func TestIAllReduceNeedsNoWaiter(t *testing.T) {
	started := make(chan struct{})
	eachRank(t, 3, func(rank int, r *ringlib.Ring) {
		if rank != 0 {
			<-started
		}
		values := multiples(100_000, rank+1)
		request := r.IAllReduce(values)
		if rank == 0 {
			_, err := r.IAllReduce(nil).Wait(t.Context())
			assert.ErrorContains(t, err, "has not finished")
			close(started)
		}
		<-request.Done()
		_, err := request.Wait(t.Context())
		assert.NoError(t, err)
		assert.Equal(t, multiples(100_000, 6), values)
	})
}

func TestCancellingFailsEveryRank(t *testing.T) {
	cancelled := make(chan struct{})
	eachRank(t, 3, func(rank int, r *ringlib.Ring) {
		values := make([]float64, 100_000)
		if rank != 0 {
			<-cancelled
			assert.ErrorIs(t, r.AllReduce(t.Context(), values), endpoint.ErrPeerFailed)
			return
		}
		defer close(cancelled)
		request := r.IAllReduce(values)
		request.Cancel()
		_, err := request.Wait(t.Context())
		assert.ErrorIs(t, err, context.Canceled)
	})
}

func TestLengthsMustAgree(t *testing.T) {
	eachRank(t, 2, func(rank int, r *ringlib.Ring) {
		assert.Error(t, r.AllReduce(t.Context(), make([]float64, 2+2*rank)))
	})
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
