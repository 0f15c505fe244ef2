package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/route"
	"github.com/tagwire/tagwire/internal/test/cudatest"
)

func TestInfoDrawsTheGPUs(t *testing.T) {
	none := make([]route.Distance, 3)
	var b bytes.Buffer
	describeGPUs(route.Topology{
		{Index: 0, Links: []int{0, 2, 0}, PCIe: []route.Distance{"", route.OneSwitch, route.System},
			UUID: device.UUID{1}, Name: "A", BusID: "0000:06:00.0", PCIeGeneration: 3, PCIeWidth: 16},
		{Index: 1, Links: []int{2, 0, 1}, PCIe: none, UUID: device.UUID{2}, Name: "B", BusID: "0000:07:00.0"},
		{Index: 3, Links: []int{0, 1, 0}, PCIe: none, UUID: device.UUID{3}, Name: "C", BusID: "0000:85:00.0", ToSwitch: 4},
	}, errors.New("GPU 2: lost")).writeText(&b)
	assert.Equal(t, `
GPUs, numbered as by nvidia-smi:
  GPU 2: lost
  0     A, GPU-01000000-0000-0000-0000-000000000000
        bus 0000:06:00.0, PCIe 3 x16
  1     B, GPU-02000000-0000-0000-0000-000000000000
        bus 0000:07:00.0
  3     C, GPU-03000000-0000-0000-0000-000000000000
        bus 0000:85:00.0, 4 NVLinks to an NVSwitch

Between GPUs (NV2: two NVLinks; NVS: an NVSwitch; else PCIe, nearest first:
PIX, PXB, PHB, NODE, SYS):
        0     1     3
  0     -   NV2   SYS
  1   NV2     -   NV1
  3  PCIe   NV1     -

Paths of long messages, where TAGWIRE_NVLINK_FORWARDING is on:
  0 to 3 through [1]
`, b.String())
}

func TestInfoListsTheMachinesGPUs(t *testing.T) {
	for _, c := range []struct {
		cudatest.Topology
		links, forwarded, switched int // over ordered pairs
	}{{cudatest.DGX1, 48, 24, 0}, {cudatest.DGXA100, 0, 0, 56}} {
		t.Run(c.Name, func(t *testing.T) {
			cudatest.Run(t, c.Topology, func(m *cudatest.Machine) {
				status, text, _ := tagwire("info")
				assert.Zero(t, status)
				assert.Contains(t, text, fmt.Sprintf("  %-5s usable\n", "cuda"))
				assert.Equal(t, c.switched, strings.Count(text, "   NVS"))
				for gpu := range c.GPUs {
					assert.Contains(t, text, m.Name(gpu))
				}

				_, text, _ = tagwire("info", "--json")
				var got struct{ CUDA cudaInfo }
				require.NoError(t, json.Unmarshal([]byte(text), &got))
				require.Len(t, got.CUDA.GPUs, c.GPUs)
				links, forwarded := 0, 0
				for _, g := range got.CUDA.GPUs {
					assert.Equal(t, c.ToSwitch, g.SwitchLinks)
					for _, p := range g.Peers {
						links, forwarded = links+p.Links, forwarded+min(len(p.Paths), 1)
					}
				}
				assert.Equal(t, c.links, links)
				assert.Equal(t, c.forwarded, forwarded)
				assert.Zero(t, m.Live().Contexts)
			})
		})
	}
}
