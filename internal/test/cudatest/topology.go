package cudatest

// MaxGPUs is the most GPUs that a machine has.
const MaxGPUs = 8

// A Topology is a model of machine.
type Topology struct {
	Name string
	GPUs int
	// Links counts the NVLinks between each two GPUs, and ToSwitch those from each to an NVSwitch.
	Links    [MaxGPUs][MaxGPUs]int
	ToSwitch int
	// PCIePeers says whether GPUs with no NVLink between them can have peer access.
	PCIePeers bool
	// Capability is the compute capability, times ten.
	Capability int
}

var (
	// DGX1 has eight V100s in a hybrid cube mesh. Twelve pairs have neither a link nor peer access.
	DGX1 = Topology{Name: "DGX-1", GPUs: 8, Capability: 70}.
		linked(2, [][2]int{{0, 3}, {0, 4}, {1, 2}, {1, 5}, {2, 3}, {4, 7}, {5, 6}, {6, 7}}).
		linked(1, [][2]int{{0, 1}, {0, 2}, {1, 3}, {2, 6}, {3, 7}, {4, 5}, {4, 6}, {5, 7}})

	// Bridged has four PCIe cards, in two pairs with a bridge each.
	Bridged = Topology{Name: "bridged", GPUs: 4, Capability: 86, PCIePeers: true}.
		linked(4, [][2]int{{0, 1}, {2, 3}})

	// DGXA100 has eight GPUs on NVSwitches.
	DGXA100 = Topology{Name: "DGX-A100", GPUs: 8, Capability: 80, ToSwitch: 12}

	// PCIe has four cards, with neither NVLink nor peer access.
	PCIe = Topology{Name: "PCIe", GPUs: 4, Capability: 75}

	// Any is for a test that takes whatever GPUs there are, even one. Only such a test runs
	// on a real machine. The stand-in gives it two, with a bridge.
	Any = Topology{Name: "any", GPUs: 2, Capability: 80}.linked(4, [][2]int{{0, 1}})
)

func (t Topology) linked(width int, pairs [][2]int) Topology {
	for _, p := range pairs {
		t.Links[p[0]][p[1]], t.Links[p[1]][p[0]] = width, width
	}
	return t
}

// Unlinked returns the pairs of GPUs that neither a link nor a switch joins, the lower first.
func (t Topology) Unlinked() (pairs [][2]int) {
	for a := range t.GPUs {
		for b := a + 1; b < t.GPUs; b++ {
			if t.Links[a][b] == 0 && t.ToSwitch == 0 {
				pairs = append(pairs, [2]int{a, b})
			}
		}
	}
	return pairs
}
