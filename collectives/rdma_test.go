//go:build rdma

package collectives_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/test/testenv"
	_ "github.com/tagwire/tagwire/tl/rdma"
)

// This is a TestBetweenProcesses that is short enough for an emulator.
func TestThreeProcessesOnRDMA(t *testing.T) {
	testenv.NeedRDMA(t)
	const size = 3
	job(t, "rdma", size, func(r rank) {
		for i, kind := range []schedule.Kind{schedule.AllReduce, schedule.Broadcast, schedule.AllGather, schedule.AllToAll} {
			for _, count := range []int{1, longCount(kind, size, 1<<20)} {
				require.True(r, sums(kind, size, count, i%size).part(r.Rank(), i%2 == 0).run(r.ctx, r, r.Comm))
			}
		}
	})
}
