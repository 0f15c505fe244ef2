package collectivetest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/cudatest"
)

func TestMinLocOnDeviceMemory(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		layout{gpus: []int{0, 1, 0}}.start(t, func(r rank) {
			for _, n := range []int{5, 40001} {
				own, want := make([]collectives.Loc[float64], n), make([]collectives.Loc[float64], n)
				for i := range own {
					own[i] = collectives.Loc[float64]{Value: float64(i + (i+r.Rank())%3), Index: r.Rank()}
					want[i] = collectives.Loc[float64]{Value: float64(i), Index: (3 - i%3) % 3}
				}
				s := upload(r, own)
				r.must(r.IAllReduce(s.Buffer(), s.Buffer(), collectives.MinLoc))
				holds(r, want, s, "MinLoc")
			}
		})
	})
}

func TestDeviceMessageOfAnotherTypeIsRefused(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		layout{gpus: []int{0, 1}}.start(t, func(r rank) {
			for _, n := range []int{1, 1 << 17} {
				values := slices.Repeat([]float64{1.5}, n)
				if r.Rank() == 0 {
					r.must(r.ISend(upload(r, values).Buffer(), 1, 0))
					require.NoError(r, collectives.Send(r.ctx, r.Comm, values, 1, 0))
					r.must(r.ISend(upload(r, values).Buffer(), 1, 0))
					continue
				}
				wrong, right := upload(r, make([]int32, 2*n)), upload(r, make([]float64, n))
				for range 2 {
					err := r.wait(r.IRecv(wrong.Buffer(), 0, 0))
					assert.ErrorIs(r, err, collectives.ErrMismatch)
					assert.ErrorContains(r, err, "float64 with tag 0, and the receive is for int32")
				}
				r.must(r.IRecv(right.Buffer(), 0, 0))
				holds(r, make([]int32, 2*n), wrong, "the refused message")
				holds(r, values, right, "the next message")
			}
		})
	})
}
