package nvml

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/cudatest"
)

func TestTopologyIsTheMachines(t *testing.T) {
	for _, want := range []cudatest.Topology{cudatest.DGX1, cudatest.Bridged, cudatest.DGXA100, cudatest.PCIe} {
		t.Run(want.Name, func(t *testing.T) {
			cudatest.Run(t, want, func(m *cudatest.Machine) {
				got, err := Topology()
				require.NoError(t, err)
				require.Len(t, got, want.GPUs, "whatever CUDA may see")
				for a := range want.GPUs {
					i := got.Find(m.UUID(a))
					require.GreaterOrEqual(t, i, 0)
					assert.Equal(t, want.ToSwitch, got[i].ToSwitch)
					assert.Positive(t, got[i].PCIeGeneration*got[i].PCIeWidth)
					for b := range want.GPUs {
						j := got.Find(m.UUID(b))
						assert.Equal(t, want.Links[a][b], got.Width(i, j), "%d to %d", a, b)
						assert.Equal(t, a == b, got[i].PCIe[j] == "", "%d to %d", a, b)
					}
				}
				assert.Zero(t, m.Live().Contexts)
			}, "CUDA_VISIBLE_DEVICES=1")
		})
	}
}

func TestEveryGPUHasAName(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		got, err := Topology()
		require.NoError(t, err)
		require.NotEmpty(t, got)
		for i, g := range got {
			assert.Equal(t, i, got.Find(g.UUID))
			assert.NotEmpty(t, g.Name)
			assert.Regexp(t, `^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.0$`, g.BusID)
		}
	})
}

func TestFaultsOfNVML(t *testing.T) {
	cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
		m.Fail("nvmlInit", 1, driverNotLoaded)
		_, err := read()
		require.ErrorContains(t, err, "kernel driver is not loaded")

		m.Fail("nvmlDeviceGetHandleByIndex", 3, gpuLost)
		got, err := read()
		require.ErrorContains(t, err, "GPU 2: nvmlDeviceGetHandleByIndex_v2: the GPU is lost")
		require.Len(t, got, 7)
		assert.Equal(t, 3, got[2].Index)
		links := 0
		for a := range got {
			assert.Zero(t, got[a].ToSwitch, "a missing GPU is taken for a switch")
			for b := range a {
				links += got.Width(a, b)
			}
		}
		assert.Equal(t, 24-6, links)
		assert.Equal(t, 1, m.Calls("nvmlShutdown"))
	})
}

func TestParseUUID(t *testing.T) {
	const text = "GPU-0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9"
	uuid, err := parseUUID(text)
	require.NoError(t, err)
	assert.Equal(t, text, uuid.String())
	for _, bad := range []string{"", text[:38], text + "00", "MIG" + text[3:]} {
		_, err := parseUUID(bad)
		assert.Error(t, err, bad)
	}
}
