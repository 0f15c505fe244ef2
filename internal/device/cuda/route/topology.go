package route

import (
	"slices"

	"github.com/tagwire/tagwire/internal/device"
)

// A Topology is a machine's GPUs. This package numbers them by their places in it.
type Topology []GPU

// A GPU is one GPU and its links.
type GPU struct {
	Index       int // as nvidia-smi numbers it
	UUID        device.UUID
	Name, BusID string

	// Links counts the NVLinks to each GPU of the topology, and ToSwitch those to an NVSwitch.
	Links    []int
	ToSwitch int

	// PCIe has the distance to each GPU. The generation and width are zero if unknown.
	PCIe                      []Distance
	PCIeGeneration, PCIeWidth int
}

// A Distance says what lies between two GPUs on PCIe, in nvidia-smi's words. It is empty
// if that is unknown.
type Distance string

// The distances, from the shortest.
const (
	OneSwitch  Distance = "PIX"
	Switches   Distance = "PXB"
	HostBridge Distance = "PHB"
	Node       Distance = "NODE" // several host bridges of one NUMA node
	System     Distance = "SYS"  // the link between NUMA nodes
)

// Find returns the number of a GPU, or -1.
func (t Topology) Find(uuid device.UUID) int {
	return slices.IndexFunc(t, func(g GPU) bool { return g.UUID == uuid })
}

// Width returns how many NVLinks join two GPUs directly. A link counts only if both
// ends report it.
func (t Topology) Width(a, b int) int { return min(t[a].Links[b], t[b].Links[a]) }

// Switched reports whether two GPUs meet at an NVSwitch.
func (t Topology) Switched(a, b int) bool { return t[a].ToSwitch > 0 && t[b].ToSwitch > 0 }

// Wiring returns the links of a GPU. It is empty for one that t lacks.
func (t Topology) Wiring(uuid device.UUID) device.Wiring {
	i := t.Find(uuid)
	if i < 0 {
		return device.Wiring{}
	}
	w := device.Wiring{To: map[device.UUID]int{}, ToSwitch: t[i].ToSwitch}
	for j, other := range t {
		if width := t.Width(i, j); width > 0 {
			w.To[other.UUID] = width
		}
	}
	return w
}
