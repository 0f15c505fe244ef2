package collectivetest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestRanksWithNothingToGiveOrTake(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		layout{gpus: []int{0, 1, 0}}.start(t, func(r rank) {
			empty, err := cuda.Alloc[int32](r.gpu, 0)
			require.NoError(r, err)
			r.must(r.IAllReduce(empty.Buffer(), empty.Buffer(), collectives.Avg))

			s := upload(r, []int32{1, 2, 3})
			if r.Rank() != 0 {
				r.must(r.IReduce(mem.Buffer{}, s.Buffer(), collectives.Sum, 0))
				r.must(r.IGatherV(mem.Buffer{}, nil, empty.Buffer(), 0))
				return
			}
			r.must(r.IReduce(s.Buffer(), s.Buffer(), collectives.Sum, 0))
			r.must(r.IGatherV(s.Buffer(), []int{3, 0, 0}, s.Buffer(), 0))
			holds(r, []int32{3, 6, 9}, s, "Reduce")
		})
	})
}

// The cancellation comes a little later each time: while the ranks describe their GPUs, while scratch is
// allocated, and among the messages. Each call must be right or fail, and the
// communicator that it was split from must go on.
func TestCallsAreCancelledAtAnyMoment(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		threeProcesses.start(t, func(r rank) {
			for round := range testenv.Sized(16, 6) {
				c, err := r.Split(r.ctx, 0, -r.Rank())
				require.NoError(r, err)
				var vectors []cuda.Slice[int32]
				for _, n := range []int{1, 3001, 50001} {
					vectors = append(vectors, upload(r, slices.Repeat([]int32{int32(3 * r.Rank())}, n)))
				}
				var reqs []collectives.Request
				for _, s := range vectors {
					reqs = append(reqs, c.IAllReduce(s.Buffer(), s.Buffer(), collectives.Avg))
				}
				ctx, cancel := context.WithCancel(r.ctx)
				if r.Rank() == round%3 {
					time.AfterFunc(time.Duration(round*round)*50*time.Microsecond, cancel)
				}
				for i, req := range reqs {
					if _, err := req.Wait(ctx); err == nil {
						holds(r, slices.Repeat([]int32{3}, vectors[i].Len()), vectors[i], "the average")
					} else {
						assert.ErrorContains(r, err, "cancel")
					}
				}
				cancel()
				require.NoError(r, r.Barrier(r.ctx))
				c.Abort(nil)
			}
			r.allReduce(3001)
		})
	})
}
