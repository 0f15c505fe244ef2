package collectivetest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestRanksOfTwoUsersLendNoHandle(t *testing.T) {
	testenv.NeedRoot(t)
	becomeUser := func(tb testing.TB, rank int) {
		// The stand-in loads its kernels from a file that only root can read.
		devices, err := gpu.Devices()
		require.NoError(tb, err)
		require.NoError(tb, devices[0].Prepare(reduce.Sum, reduce.Float32))
		testenv.BecomeUser(tb, 1001+rank)
	}
	cudatest.Run(t, cudatest.Any, func(m *cudatest.Machine) {
		m.Calls("cuInit") // skips on a real GPU
		two := layout{gpus: []int{0, 0}, processes: true, prepare: becomeUser}
		for _, p := range two.start(t, func(r rank) { r.allReduce(1 << 19) }) {
			p.Wait()
		}
		assert.Zero(t, m.Calls("cuIpcGetMemHandle"))
	})
}
