package schedule

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func onGPUs(links graph, host func(int) int) *Machine {
	m := machine(len(links), host).OnGPUs(func(a, b int) int { return links[a][b] })
	return &m
}

func allJoinedBy(n, width int) graph { return graphOf(n, func(int, int) int { return width }) }

func TestPlansOnDevicesAreCorrect(t *testing.T) {
	eachMethod(t, func(t *testing.T, a Algorithm, k Kind) {
		random := rand.New(rand.NewPCG(uint64(a), uint64(k)))
		for _, m := range []*Machine{
			onGPUs(allJoinedBy(1, 0), oneHost), onGPUs(allJoinedBy(2, 4), oneHost), onGPUs(allJoinedBy(3, 0), oneHost),
			onGPUs(allJoinedBy(7, SameGPU), hostsOf(4)), onGPUs(dgx1(), oneHost),
		} {
			for _, count := range []int{0, 1, 29, 20011, 3<<20 + 3} {
				for _, hostOp := range []bool{false, k.reduces()} {
					c := Call{Kind: k, Count: count, ElemSize: 8, Root: random.IntN(len(m.Hosts)), OnDevice: true, HostOp: hostOp}
					verify(t, a, c, m, random)
				}
			}
		}
	})
}

// The rules of every plan bound its scratch.
func TestLongReductionsOnDevicesAreCut(t *testing.T) {
	eachMethod(t, func(t *testing.T, a Algorithm, k Kind) {
		if !k.reduces() {
			return
		}
		random := rand.New(rand.NewPCG(uint64(a), uint64(k)))
		for _, m := range []*Machine{
			onGPUs(allJoinedBy(2, 4), oneHost), onGPUs(allJoinedBy(3, 4), oneHost),
			onGPUs(allJoinedBy(4, 4), hostsOf(2)), onGPUs(dgx1(), oneHost),
		} {
			count := 40<<20 + 3
			if a == Trees {
				count *= 16
			} else if k == ReduceScatter || k == ReduceScatterV {
				count /= 4
			}
			verify(t, a, Call{Kind: k, Count: count, ElemSize: 8, Root: 1, OnDevice: true}, m, random)
		}
	})
}

func TestChoiceFollowsTheFabric(t *testing.T) {
	bridged := graphOf(4, func(i, j int) int { return 4 * (1 - (i/2 ^ j/2)) })
	twoToAGPU := graphOf(16, func(i, j int) int {
		if i/2 == j/2 {
			return SameGPU
		}
		return dgx1()[i/2][j/2]
	})
	long := Call{Kind: AllReduce, Count: 1 << 24, ElemSize: 4, OnDevice: true}
	for name, test := range map[string]struct {
		*Machine
		fabric Fabric
		among  []Algorithm
	}{
		"DGX-1":        {onGPUs(dgx1(), oneHost), Meshed, []Algorithm{Trees}},
		"bridged":      {onGPUs(bridged, oneHost), PCIe, []Algorithm{ParameterServer}},
		"two hosts":    {onGPUs(bridged, hostsOf(2)), Even, []Algorithm{Hierarchical}},
		"switch":       {onGPUs(allJoinedBy(8, 12), oneHost), Even, []Algorithm{Ring, HalvingDoubling, Mesh}},
		"one GPU":      {onGPUs(allJoinedBy(4, SameGPU), oneHost), Even, []Algorithm{Ring, HalvingDoubling, Mesh}},
		"two to a GPU": {onGPUs(twoToAGPU, oneHost), Even, []Algorithm{Ring, HalvingDoubling, Mesh}},
	} {
		assert.Equal(t, test.fabric, test.Fabric, name)
		assert.Contains(t, test.among, Choose(&long, test.Machine, Auto), name)
	}
	long.HostOp = true
	assert.Equal(t, ParameterServer, Choose(&long, onGPUs(dgx1(), oneHost), Auto))
}

// The one tree has the best chance that it could: it is as shallow as any, and every
// link of it is taken to be a double one.
func TestSeveralTreesBeatOneInTheModel(t *testing.T) {
	for _, kind := range []Kind{Broadcast, AllReduce} {
		c, cost := &Call{Kind: kind, Count: 128 << 20, ElemSize: 1, OnDevice: true}, trees[kind].cost
		several := newModel(c, onGPUs(dgx1(), oneHost))
		require.Len(t, several.forest, 6)
		one := *several
		one.forest = []tree{dgx1().takeTree(0, 0)}
		one.inside.bandwidth *= 2

		six, single := cost(several, several.bytes()), cost(&one, one.bytes())
		t.Logf("modelled %v of 128 MiB on a DGX-1: %d us by six trees, %d us by one", kind, six/1000, single/1000)
		assert.Less(t, float64(six), 0.8*float64(single), kind)
	}
}
