//go:build !race

package collectives_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// A pairedCall is what two ranks repeat. In each, both ranks send and receive.
type pairedCall struct {
	name string
	make func(r rank, in, out []float32) error
}

var pairedCalls = []pairedCall{
	{"Send and Recv", func(r rank, in, out []float32) (err error) {
		for sender := 0; sender < 2 && err == nil; sender++ {
			if sender == r.Rank() {
				err = collectives.Send(r.ctx, r.Comm, out, 1-sender, 0)
			} else {
				_, err = collectives.Recv(r.ctx, r.Comm, in, sender, 0)
			}
		}
		return err
	}},
	{"ISend and IRecv", func(r rank, in, out []float32) error {
		return collectives.WaitAll(r.ctx, r.IRecv(mem.Of(in), 1-r.Rank(), 0), r.ISend(mem.Of(out), 1-r.Rank(), 0))
	}},
	{"AllReduce", func(r rank, in, out []float32) error {
		return collectives.AllReduce(r.ctx, r.Comm, in, out, collectives.Sum)
	}},
	{"AllReduceValue", func(r rank, _, out []float32) error {
		_, err := collectives.AllReduceValue(r.ctx, r.Comm, out[0], collectives.Sum)
		return err
	}},
	{"IAllReduce", func(r rank, in, out []float32) error {
		return collectives.WaitAll(r.ctx, r.IAllReduce(mem.Of(in), mem.Of(out), collectives.Sum))
	}},
}

// Here each rank waits for its peer, as in a real job, which one goroutine that drives
// them all never does. Only rank 0 counts, since on self the ranks share a heap.
func TestRanksOfAJobAllocateNothing(t *testing.T) {
	const warmUp, runs, eager, rendezvous = 10, 40, 2, 1 << 16
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 2, func(r rank) {
			ring := newGrid(r, []int{2}, true)
			var faces []collectives.Face
			calls := append(slices.Clip(pairedCalls), pairedCall{"Exchange", func(r rank, _, _ []float32) error { return ring.Exchange(r.ctx, faces) }})
			require.NoError(r, r.Barrier(r.ctx)) // makes its plan before anyone counts
			for _, count := range []int{eager, rendezvous} {
				in, out := make([]float32, count), make([]float32, count)
				faces = facesOf[float32](2, count)
				for _, c := range calls {
					once := func() { require.NoError(r.TB, c.make(r, in, out)) }
					for range warmUp {
						once()
					}
					if r.Rank() == 0 {
						assert.Zero(r, testing.AllocsPerRun(runs, once), "%s of %d values", c.name, count)
					} else {
						for range runs + 1 {
							once()
						}
					}
					require.NoError(r, r.Barrier(r.ctx))
				}
			}
			assert.NoError(r, ring.Close(r.ctx))
		})
	})
}
