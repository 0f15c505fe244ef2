package layering

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// order has every package of the module. Outside its tests, a package may import
// only those that come after it.
var order = []string{
	"cmd/tagwire",
	"fuzz/chaos",
	"examples/customlane",
	"examples/gpu",
	"examples/jacobi",
	"examples/pingpong",
	"examples/pipeline",
	"examples/ringlib",
	"examples/samplesort",
	"examples/startup",
	"examples/taskfarm",
	"examples/training",
	"examples/internal/exampletest",
	"fuzz",
	"fuzz/internal/program",
	"fuzz/internal/simlane",
	"fuzz/internal/script",
	"internal/bench",
	"internal/selftest",
	"internal/judge",
	"internal/netlab/scenarios",
	"internal/clustertest",
	"internal/rdmatest",
	"internal/cuda/collectivetest",
	"internal/cuda/messagetest",
	"internal/launch",

	"diag",
	"collectives",
	"internal/agree",
	"internal/schedule",
	"internal/stuck",
	"internal/cluster",
	"internal/bootstrap",

	"tagnet",
	"internal/workertest",
	"worker",
	"tl/tcp",
	"tl/quic",
	"tl/rdma",
	"tl/cuda",
	"internal/cuda/ipc",
	"internal/cuda/forward",
	"internal/cuda/gpu",
	"internal/cuda/kernels",
	"internal/cuda/nvml",
	"internal/cuda/route",
	"internal/cuda/driver",
	"internal/reduce",
	"internal/handshake",
	"internal/tcpnet",
	"internal/settings",

	"endpoint",
	"internal/peer",
	"internal/request",
	"internal/progress",
	"internal/wire",
	"internal/fault",

	"internal/matchmodel",
	"rndv",
	"tagmatch",

	"tl/lanetest",
	"tl/self",
	"tl/shm",
	"internal/heaplink",
	"internal/ring",
	"internal/memcopy",
	"internal/stream",
	"internal/secure",
	"tl",
	"internal/devbuf",
	"tl/mem",
	"internal/arena",
	"internal/peeruser",
	"internal/device",

	"internal/rdmadev",
	"internal/verbs",
	"internal/dynlib",
	"internal/listing",
	"internal/hashtab",
	"internal/inventory",
	"internal/cores",
	"internal/race",
	"internal/explore",
	"internal/golden",
	"internal/netlab",
	"internal/cuda/cudatest",
	"internal/testenv",
	"internal/doctest",
	"internal/api",
	"internal/layering",
}

// layers is the part of the order that the architecture fixes.
var layers = []string{"cmd/tagwire", "collectives", "worker", "endpoint", "rndv", "tagmatch", "tl", "tl/mem"}

func readModule(t *testing.T) graph {
	t.Helper()
	g, err := readGraph(os.DirFS("../.."))
	require.NoError(t, err)
	return g
}

func TestImportsRunOneWay(t *testing.T) {
	assert.Empty(t, readModule(t).against(order))
}

func TestOrderKeepsTheLayers(t *testing.T) {
	var kept []string
	for _, pkg := range order {
		if slices.Contains(layers, pkg) {
			kept = append(kept, pkg)
		}
	}
	assert.Equal(t, layers, kept)
}

func TestProgramsNeedNoOtherModules(t *testing.T) {
	g := readModule(t)
	for _, pkg := range []string{"worker", "collectives"} {
		require.Contains(t, g, pkg)
		assert.Empty(t, g.foreign(pkg), "what %s brings in", pkg)
	}
}

// An example must still build when it is copied out of this module.
func TestExamplesUseOnlyPublicPackages(t *testing.T) {
	g := readModule(t)
	for _, pkg := range order {
		if strings.HasPrefix(pkg, "examples/") && !strings.Contains(pkg, "/internal/") {
			for _, imported := range g[pkg] {
				assert.NotContains(t, imported+"/", "/internal/", "an import of %s", pkg)
			}
		}
	}
}
