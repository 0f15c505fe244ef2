package schedule

import (
	"slices"
	"time"
)

// A Fabric is how the GPUs of one host's ranks are joined.
type Fabric uint8

// The fabrics.
const (
	// Even is one GPU, a switch, or any other way for all pairs to do about as well.
	Even Fabric = iota
	// Meshed is a GPU for each rank, and links that reach them all, but not evenly.
	Meshed
	// PCIe is where some ranks can reach others only through the host.
	PCIe
)

// The cost model's paths between GPUs. A message costs a rendezvous and the launch
// of a copy. The bandwidths are nominal: one NVLink's, and sixteen lanes' of PCIe 3.
var (
	nvLink   = Link{Latency: 15 * time.Microsecond, Overhead: 5 * time.Microsecond, Bandwidth: 25e9}
	pcieLink = Link{Latency: 25 * time.Microsecond, Overhead: 5 * time.Microsecond, Bandwidth: 12e9}
)

// SameGPU is the width between two ranks that share a GPU: its memory is about as
// fast as so many links.
const SameGPU = 32

// minTreesSize is the length in bytes from which a mesh's links matter more than the rounds of
// a tree.
const minTreesSize = 256 << 10

// OnGPUs returns m as it is for calls on device memory. width gives the number of links
// between the GPUs of two ranks on a host, directly or through a switch.
func (m Machine) OnGPUs(width func(a, b int) int) Machine {
	m.Inside, m.Crowding, m.Fabric, m.Graph = nvLink, 1, Even, nil
	all := m.byHost()
	narrowest, widest := SameGPU, 0
	for _, ranks := range all {
		links := make(graph, len(ranks))
		for i, a := range ranks {
			links[i] = make([]int, len(ranks))
			for j, b := range ranks[:i] {
				w := min(width(a, b), width(b, a))
				links[i][j], links[j][i] = w, w
				narrowest, widest = min(narrowest, w), max(widest, w)
			}
		}
		if !links.connected() {
			m.Inside, m.Fabric = pcieLink, PCIe
			return m
		}
		// Trees would count the links of a shared GPU twice.
		if len(all) == 1 && len(ranks) <= maxGraph && narrowest < widest && widest < SameGPU {
			m.Fabric, m.Graph = Meshed, links
			return m
		}
	}
	m.Inside.Bandwidth *= float64(max(narrowest, 1))
	return m
}

func (g graph) connected() bool {
	reached, seen := []int{0}, make([]bool, len(g))
	seen[0] = true
	for i := 0; i < len(reached); i++ {
		for to, width := range g[reached[i]] {
			if width > 0 && !seen[to] {
				reached, seen[to] = append(reached, to), true
			}
		}
	}
	return len(reached) == len(g)
}

// preferred returns the algorithm that suits a call on device memory for a reason that the
// cost model does not capture, or Auto. The model treats all pairs on a host as equally near,
// and ignores PCIe traffic.
func (m *Machine) preferred(c *Call) Algorithm {
	switch hosts := slices.Max(m.Hosts) + 1; {
	case !c.OnDevice || hosts == len(m.Hosts):
		return Auto
	case hosts > 1:
		return Hierarchical
	case c.HostOp || m.Fabric == PCIe:
		return ParameterServer
	case m.Fabric == Meshed && c.Count >= c.elements(minTreesSize):
		return Trees
	}
	return Auto
}
