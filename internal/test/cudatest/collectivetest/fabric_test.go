package collectivetest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/tl/mem"
)

// long is a count that six trees, and four shards, divide evenly.
const long, longBytes = 24 << 14, 4 * long

// A starter starts a collective on one buffer.
type starter func(r rank, buf mem.Buffer) collectives.Request

func broadcast(r rank, buf mem.Buffer) collectives.Request { return r.IBroadcast(buf, 0) }

func sumInPlace(r rank, buf mem.Buffer) collectives.Request {
	return r.IAllReduce(buf, buf, collectives.Sum)
}

// traffic returns what a long call moves, which must be by the given algorithm.
func traffic(t *testing.T, m *cudatest.Machine, l layout, algorithm string, start starter, after func(r rank)) (moved cudatest.Traffic) {
	t.Helper()
	ranks := l.start(t, func(r rank) {
		call := func(values []float32) {
			s := upload(r, values)
			r.must(start(r, mem.Of(values)))
			r.test.Meet("ready")
			r.must(start(r, s.Buffer()))
			r.test.Meet("done")
			holds(r, values, s, "the call")
		}
		call(r.values(long)) // which also tries the kernel
		call(r.values(long))
		assert.Equal(r, algorithm, r.LastAlgorithm())
		if after != nil {
			after(r)
		}
	})
	for range 2 {
		ranks.between("ready", m.ResetTraffic)
		ranks.between("done", func() { moved = m.Traffic() })
	}
	return moved
}

func TestBroadcastUsesSixTreesOnADGX1(t *testing.T) {
	cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
		moved := traffic(t, m, layout{gpus: allGPUs, processes: true}, "trees", broadcast, func(r rank) {
			if r.Rank() == 3 {
				route := r.Route(0)
				assert.Equal(r, endpoint.WayPeer, route.Way)
				assert.Equal(r, [][]string{{m.Name(0), m.Name(3)}}, route.Paths)
				assert.Zero(r, r.Route(-1))
			}
		})
		assert.Zero(t, moved.PCIe)
		// The root has six links, and each carries one tree's share. No link carries more.
		for from, links := range cudatest.DGX1.Links {
			for to, width := range links {
				assert.LessOrEqual(t, moved.NVLink[from][to], width*longBytes/6, "from %d to %d", from, to)
				if from == 0 {
					assert.Equal(t, width*longBytes/6, moved.NVLink[from][to], "to %d", to)
				}
			}
		}
	})
}

func TestAllReduceStaysOnNVLink(t *testing.T) {
	for algorithm, topology := range map[string]cudatest.Topology{"trees": cudatest.DGX1, "recursive-doubling": cudatest.DGXA100} {
		t.Run(topology.Name, func(t *testing.T) {
			cudatest.Run(t, topology, func(m *cudatest.Machine) {
				moved := traffic(t, m, layout{gpus: allGPUs}, algorithm, sumInPlace, nil)
				assert.Zero(t, moved.PCIe)
				assert.Positive(t, moved.Launches)
			})
		})
	}
}

func TestTheCPUReducesOnPCIe(t *testing.T) {
	for _, topology := range []cudatest.Topology{cudatest.PCIe, cudatest.Bridged} {
		t.Run(topology.Name, func(t *testing.T) {
			cudatest.Run(t, topology, func(m *cudatest.Machine) {
				moved := traffic(t, m, layout{gpus: fourGPUs, processes: true}, "parameter-server", sumInPlace, nil)
				assert.Equal(t, cudatest.Traffic{PCIe: 4 * 2 * longBytes}, moved, "each rank's values go once each way")
			})
		})
	}
}

func TestSeveralHostsAreHierarchical(t *testing.T) {
	cudatest.Run(t, cudatest.Bridged, func(*cudatest.Machine) {
		layout{gpus: fourGPUs, hosts: []string{"a", "a", "b", "b"}}.start(t, func(r rank) {
			assert.Equal(r, "hierarchical", r.allReduce(long))
			host, err := r.SplitByHost(r.ctx)
			if assert.NoError(r, err) {
				r.Comm = host
				assert.NotEqual(r, "parameter-server", r.allReduce(long), "a bridge joins the two")
				assert.NoError(r, host.Close(r.ctx))
			}
		})
	})
}
