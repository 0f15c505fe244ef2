package route

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/test/cudatest"
)

func of(m cudatest.Topology) (t Topology) {
	for i := range m.GPUs {
		t = append(t, GPU{Index: i, UUID: device.UUID{byte(i + 1)}, Links: m.Links[i][:m.GPUs], ToSwitch: m.ToSwitch})
	}
	return t
}

func all(int) bool { return true }

func only(gpus ...int) func(int) bool {
	return func(gpu int) bool { return slices.Contains(gpus, gpu) }
}

func TestModelledForwardingBeatsPCIeOnTheDGX1(t *testing.T) {
	const size = 64 << 20
	dgx := of(cudatest.DGX1)
	pairs := cudatest.DGX1.Unlinked()
	require.Len(t, pairs, 12)
	for _, pair := range pairs {
		for _, ends := range [][2]int{pair, {pair[1], pair[0]}} {
			plan, ok := dgx.Plan(ends[0], ends[1], size, all)
			require.True(t, ok, ends)
			gain := float64(dgx.OverPCIe(ends[0], ends[1], size)) / float64(plan.Time())
			t.Logf("modelled: %v takes %v, %.1f times as fast as PCIe, by %v", ends, plan.Time(), gain, middles(plan))
			assert.GreaterOrEqual(t, gain, 2.0, ends)
			assert.Greater(t, len(plan.Paths), 1, ends)
		}
	}
}

func TestTheModelAgreesWithSumsByHand(t *testing.T) {
	assert.InDelta(t, 15.75e9, GPU{}.PCIeRate(), 1e7)
	assert.InDelta(t, 15.75e9, GPU{PCIeGeneration: 4, PCIeWidth: 8}.PCIeRate(), 1e7)
	assert.InDelta(t, 8e9, GPU{PCIeGeneration: 2, PCIeWidth: 16}.PCIeRate(), 1e7)

	plan := Plan{Piece: 1e6, Paths: []Path{{GPUs: []int{0, 4, 7}, Width: 2, Bytes: 99e6}}}
	assert.InDelta(t, 2020e-6, plan.Time().Seconds(), 1e-8, "100 MB at 50 GB/s, and two latencies")
	plan.Piece = 1e5
	assert.InDelta(t, 9900e-6, plan.Time().Seconds(), 1e-8, "1,980 copies to queue")
}

func TestWhatIsNotForwarded(t *testing.T) {
	for _, m := range []cudatest.Topology{cudatest.Bridged, cudatest.DGXA100, cudatest.PCIe} {
		for a := range m.GPUs {
			for b := range m.GPUs {
				_, ok := of(m).Plan(a, b, 1<<30, all)
				assert.False(t, ok, "%s, %d to %d", m.Name, a, b)
			}
		}
	}
	dgx := of(cudatest.DGX1)
	_, ok := dgx.Plan(0, 7, 1<<30, only(1, 2))
	assert.False(t, ok, "with no path")

	dgx[0].PCIeGeneration, dgx[5].PCIeGeneration = 5, 5
	_, ok = dgx.Plan(0, 5, 1<<30, only(1))
	assert.False(t, ok, "one link is slower than this PCIe")

	dgx[0].ToSwitch, dgx[7].ToSwitch = 1, 1
	_, ok = dgx.Plan(0, 7, 1<<30, all)
	assert.False(t, ok, "with a switch")
}

func TestPathsGrowWithTheMessage(t *testing.T) {
	dgx := of(cudatest.DGX1)
	short, ok := dgx.Plan(0, 7, MinSize, all)
	require.True(t, ok)
	assert.Equal(t, [][]int{{4}, {3}}, middles(short))
	long, _ := dgx.Plan(0, 7, 1<<30, all)
	assert.Equal(t, [][]int{{4}, {3}, {1, 5}, {2, 6}}, middles(long))
	assert.InEpsilon(t, 2*long.Paths[1].Bytes, long.Paths[0].Bytes, 0.02, "two links carry twice what one does")
}

func middles(plan Plan) (gpus [][]int) {
	for _, p := range plan.Paths {
		gpus = append(gpus, p.Middle())
	}
	return gpus
}

func TestALongerPathGoesRoundUnusableGPUs(t *testing.T) {
	plan, ok := of(cudatest.DGX1).Plan(0, 7, 64<<20, only(2, 6))
	require.True(t, ok)
	assert.Equal(t, []Path{{GPUs: []int{0, 2, 6, 7}, Width: 1, Bytes: 64 << 20}}, plan.Paths)
}

func TestPlansAreSoundOnAnyMachine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := cudatest.Topology{GPUs: rapid.IntRange(4, cudatest.MaxGPUs).Draw(t, "gpus")}
		for a := range m.GPUs {
			for b := range a {
				width := rapid.SampledFrom([]int{1, 2, 0, 0, 4}).Draw(t, "width")
				m.Links[a][b], m.Links[b][a] = width, width
			}
		}
		size := rapid.IntRange(0, 4000).Draw(t, "size") * 65521
		hidden := rapid.IntRange(0, m.GPUs).Draw(t, "hidden")
		topology := of(m)
		for from := range m.GPUs {
			for to := range m.GPUs {
				plan, ok := topology.Plan(from, to, size, func(gpu int) bool { return gpu != hidden })
				if !ok {
					continue
				}
				require.True(t, from != to && m.Links[from][to] == 0 && size >= MinSize)
				require.Less(t, plan.Time(), topology.OverPCIe(from, to, size))
				require.LessOrEqual(t, plan.Piece, MaxPiece)
				spare, left := m.Links, size
				for _, p := range plan.Paths {
					require.Equal(t, slices.Concat([]int{from}, p.Middle(), []int{to}), p.GPUs)
					require.Len(t, slices.Compact(slices.Sorted(slices.Values(p.GPUs))), len(p.GPUs), "a loop")
					require.NotContains(t, p.Middle(), hidden)
					require.Positive(t, min(p.Bytes, p.Width))
					for i, next := range p.GPUs[1:] {
						spare[p.GPUs[i]][next] -= p.Width
						require.GreaterOrEqual(t, spare[p.GPUs[i]][next], 0, "a link is shared or missing")
					}
					left -= p.Bytes
				}
				require.Zero(t, left)
			}
		}
	})
}

func TestWiring(t *testing.T) {
	dgx := of(cudatest.DGX1)
	dgx[1].Links = make([]int, len(dgx)) // Its end of each link is down.
	assert.Equal(t, device.Wiring{To: map[device.UUID]int{dgx[2].UUID: 1, dgx[3].UUID: 2, dgx[4].UUID: 2}}, dgx.Wiring(dgx[0].UUID))
	assert.Equal(t, 12, of(cudatest.DGXA100).Wiring(dgx[0].UUID).ToSwitch)
	assert.Zero(t, dgx.Wiring(device.UUID{}))
}

func BenchmarkPlan(b *testing.B) {
	dgx := of(cudatest.DGX1)
	for b.Loop() {
		dgx.Plan(0, 7, 64<<20, all)
	}
}
