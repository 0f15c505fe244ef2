package main

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/tagwire/tagwire/internal/device/cuda/route"
)

type cudaInfo struct {
	GPUs   []gpuInfo `json:"gpus"`
	Reason string    `json:"reason,omitempty"` // why some or all are missing
}

type gpuInfo struct {
	Index          int        `json:"index"` // as nvidia-smi has it
	UUID           string     `json:"uuid"`
	Name           string     `json:"name"`
	BusID          string     `json:"bus_id"`
	PCIeGeneration int        `json:"pcie_generation,omitempty"`
	PCIeWidth      int        `json:"pcie_width,omitempty"`
	SwitchLinks    int        `json:"nvswitch_links"`
	Peers          []peerInfo `json:"peers"` // every other GPU
}

type peerInfo struct {
	Index int            `json:"index"`
	Links int            `json:"nvlinks"`
	PCIe  route.Distance `json:"pcie,omitempty"`
	// Paths are those of a long message to the peer, if forwarding is on and all GPUs are usable.
	Paths [][]int `json:"forwarding_paths,omitempty"`

	switched bool
}

// longMessage is the size for which paths are listed.
const longMessage = 64 << 20

func describeGPUs(t route.Topology, missing error) cudaInfo {
	info := cudaInfo{GPUs: []gpuInfo{}}
	if missing != nil {
		info.Reason = missing.Error()
	}
	for a, g := range t {
		gpu := gpuInfo{
			Index: g.Index, UUID: g.UUID.String(), Name: g.Name, BusID: g.BusID,
			PCIeGeneration: g.PCIeGeneration, PCIeWidth: g.PCIeWidth, SwitchLinks: g.ToSwitch, Peers: []peerInfo{},
		}
		for b := range t {
			if b != a {
				gpu.Peers = append(gpu.Peers, describePeer(t, a, b))
			}
		}
		info.GPUs = append(info.GPUs, gpu)
	}
	return info
}

func describePeer(t route.Topology, a, b int) peerInfo {
	peer := peerInfo{Index: t[b].Index, Links: t.Width(a, b), PCIe: t[a].PCIe[b], switched: t.Switched(a, b)}
	plan, _ := t.Plan(a, b, longMessage, func(int) bool { return true })
	for _, path := range plan.Paths {
		var indexes []int
		for _, gpu := range path.GPUs {
			indexes = append(indexes, t[gpu].Index)
		}
		peer.Paths = append(peer.Paths, indexes)
	}
	return peer
}

func (c cudaInfo) writeText(b *bytes.Buffer) {
	b.WriteString("\nGPUs, numbered as by nvidia-smi:\n")
	for line := range strings.Lines(c.Reason) {
		fmt.Fprintf(b, "  %s\n", strings.TrimSpace(line))
	}
	for _, g := range c.GPUs {
		g.writeText(b)
	}
	if len(c.GPUs) > 1 {
		c.writeMatrix(b)
		c.writePaths(b)
	}
}

func (g gpuInfo) writeText(b *bytes.Buffer) {
	fmt.Fprintf(b, "  %-5d %s, %s\n", g.Index, g.Name, g.UUID)
	links := "bus " + g.BusID
	if g.PCIeGeneration > 0 && g.PCIeWidth > 0 {
		links += fmt.Sprintf(", PCIe %d x%d", g.PCIeGeneration, g.PCIeWidth)
	}
	if g.SwitchLinks > 0 {
		links += fmt.Sprintf(", %d NVLinks to an NVSwitch", g.SwitchLinks)
	}
	writeIndented(b, links)
}

func (c cudaInfo) writeMatrix(b *bytes.Buffer) {
	b.WriteString("\nBetween GPUs (NV2: two NVLinks; NVS: an NVSwitch; else PCIe, nearest first:\nPIX, PXB, PHB, NODE, SYS):\n   ")
	for _, g := range c.GPUs {
		fmt.Fprintf(b, "%6d", g.Index)
	}
	for row, g := range c.GPUs {
		fmt.Fprintf(b, "\n%3d", g.Index)
		for _, p := range g.Peers[:row] {
			fmt.Fprintf(b, "%6s", p.way())
		}
		fmt.Fprintf(b, "%6s", "-")
		for _, p := range g.Peers[row:] {
			fmt.Fprintf(b, "%6s", p.way())
		}
	}
	b.WriteString("\n")
}

func (p peerInfo) way() string {
	switch {
	case p.Links > 0:
		return fmt.Sprint("NV", p.Links)
	case p.switched:
		return "NVS"
	}
	return cmp.Or(string(p.PCIe), "PCIe")
}

// writePaths lists each pair in one direction.
func (c cudaInfo) writePaths(b *bytes.Buffer) {
	heading := "\nPaths of long messages, where TAGWIRE_NVLINK_FORWARDING is on:\n"
	for row, g := range c.GPUs {
		for _, p := range g.Peers[row:] {
			if p.Paths == nil {
				continue
			}
			fmt.Fprintf(b, "%s  %d to %d through", heading, g.Index, p.Index)
			for _, path := range p.Paths {
				fmt.Fprintf(b, " %v", path[1:len(path)-1])
			}
			b.WriteString("\n")
			heading = ""
		}
	}
}
