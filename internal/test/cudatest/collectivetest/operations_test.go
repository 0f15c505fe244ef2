package collectivetest

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/tl/mem"
)

// An operation is one rank's part in a collective.
type operation struct {
	kind     schedule.Kind
	dst, src int // lengths
	own      int // in place, where the shorter starts in the longer
	start    func(dst, src mem.Buffer) collectives.Request
}

// operations returns every collective, with blocks of about m elements.
func (r rank) operations(m int, op collectives.Op) []operation {
	type buf = mem.Buffer
	type req = collectives.Request
	n, me, root := r.Size(), r.Rank(), r.Size()-1
	counts, swapped := make([]int, n), make([]int, n)
	for i := range n {
		counts[i], swapped[i] = m*(i%3)/2, m*((i+me)%3)/2
	}
	total, before, mine := sum(counts), sum(counts[:me]), counts[me]
	return []operation{
		{schedule.AllReduce, m, m, 0, func(d, s buf) req { return r.IAllReduce(d, s, op) }},
		{schedule.Reduce, m, m, 0, func(d, s buf) req { return r.IReduce(d, s, op, root) }},
		{schedule.ReduceScatter, m, n * m, me * m, func(d, s buf) req { return r.IReduceScatter(d, s, op) }},
		{schedule.Scan, m, m, 0, func(d, s buf) req { return r.IScan(d, s, op) }},
		{schedule.ExScan, m, m, 0, func(d, s buf) req { return r.IExScan(d, s, op) }},
		{schedule.Broadcast, m, 0, 0, func(d, _ buf) req { return r.IBroadcast(d, root) }},
		{schedule.AllGather, n * m, m, me * m, r.IAllGather},
		{schedule.Gather, n * m, m, me * m, func(d, s buf) req { return r.IGather(d, s, root) }},
		{schedule.Scatter, m, n * m, me * m, func(d, s buf) req { return r.IScatter(d, s, root) }},
		{schedule.AllToAll, n * m, n * m, 0, r.IAllToAll},
		{schedule.AllGatherV, total, mine, before, func(d, s buf) req { return r.IAllGatherV(d, counts, s) }},
		{schedule.GatherV, total, mine, before, func(d, s buf) req { return r.IGatherV(d, counts, s, root) }},
		{schedule.ScatterV, mine, total, before, func(d, s buf) req { return r.IScatterV(d, s, counts, root) }},
		{schedule.ReduceScatterV, mine, total, before, func(d, s buf) req { return r.IReduceScatterV(d, s, counts, op) }},
		{schedule.AllToAllV, sum(swapped), sum(swapped), 0, func(d, s buf) req { return r.IAllToAllV(d, swapped, s, swapped) }},
	}
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

// compare carries an operation out on the host and on the GPU, and compares all of the memory.
func (r rank) compare(o operation, inPlace bool) {
	r.Helper()
	dst, src, size := 0, o.dst, o.dst+o.src
	if inPlace {
		dst, src, size = 0, o.own, o.dst
		if o.src > o.dst {
			dst, src, size = o.own, 0, o.src
		}
	}
	host := r.values(size)
	s := upload(r, host)
	r.must(o.start(mem.Of(host[dst:][:o.dst]), mem.Of(host[src:][:o.src])))
	r.must(o.start(s.Slice(dst, dst+o.dst).Buffer(), s.Slice(src, src+o.src).Buffer()))
	holds(r, host, s, fmt.Sprintf("%v of %d into %d, in place: %v,", o.kind, o.src, o.dst, inPlace))
}

func TestEveryCollectiveMatchesTheHost(t *testing.T) {
	for name, test := range map[string]struct {
		cudatest.Topology
		layout
	}{
		"alone":                 {cudatest.Any, layout{gpus: []int{0}}},
		"goroutines on one GPU": {cudatest.Any, layout{gpus: oneGPU}},
		"processes on one GPU":  {cudatest.Any, layout{gpus: oneGPU, processes: true}},
		"staged":                {cudatest.Any, layout{gpus: []int{0, 1, 0}, processes: true, lanes: "shm"}},
		"mesh":                  {cudatest.DGX1, layout{gpus: []int{0, 1, 2, 3, 4}, processes: true}},
		"PCIe":                  {cudatest.PCIe, layout{gpus: fourGPUs}},
		"two hosts":             {cudatest.Bridged, layout{gpus: fourGPUs, hosts: []string{"a", "b", "a", "b"}, lanes: "tcp"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cudatest.Run(t, test.Topology, func(*cudatest.Machine) {
				test.start(t, func(r rank) {
					for _, m := range testenv.Sized([]int{0, 5, 70001}, []int{20001}) {
						for i, o := range r.operations(m, collectives.Sum) {
							r.compare(o, (i+r.Rank())%2 == 0)
						}
					}
				})
			})
		})
	}
}

func TestEveryAlgorithmMatchesTheHost(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		// This is associative, and tells its operands apart.
		first := collectives.NewOp("first odd", false, func(dst, a, b []float32) {
			for i := range dst {
				if int(a[i])%2 == 1 {
					dst[i] = a[i]
				} else {
					dst[i] = b[i]
				}
			}
		})
		layout{gpus: []int{0, 1, 0}}.start(t, func(r rank) {
			for _, a := range schedule.Algorithms() {
				require.NoError(r, r.SetAlgorithm(a.String()))
				for _, o := range slices.Concat(r.operations(3001, collectives.Max), r.operations(3001, first)[:4]) {
					if schedule.Has(a, o.kind) {
						r.compare(o, r.Rank() == 1)
					}
				}
			}
			require.NoError(r, r.SetAlgorithm("auto"))
			for _, o := range r.operations(testenv.Sized(600001, 20001), first)[:4] { // several pieces come to the host
				r.compare(o, r.Rank() == 1)
			}
		})
	})
}

// sameBits reduces values by op in the reproducible mode, on the host and on the GPU.
func sameBits[T collectives.Number](r rank, op collectives.Op, values ...T) {
	r.Helper()
	host := slices.Concat(values[r.Rank():], values[:r.Rank()])
	s := upload(r, host)
	require.NoError(r, collectives.AllReduce(r.ctx, r.Comm, host, host, op))
	r.must(r.IAllReduce(s.Buffer(), s.Buffer(), op))
	want, _ := mem.Of(host).Bytes()
	got, _ := mem.Of(download(r, s)).Bytes()
	assert.Equal(r, want, got, "%v of %T by %s", op, values, r.LastAlgorithm())
}

func TestReproducibleBitsAreTheHosts(t *testing.T) {
	for _, topology := range []cudatest.Topology{cudatest.Any, cudatest.PCIe} {
		t.Run(topology.Name, func(t *testing.T) {
			cudatest.Run(t, topology, func(*cudatest.Machine) {
				layout{gpus: []int{0, 1, 2}}.start(t, func(r rank) {
					halves := make([]mem.Float16, 4)
					mem.EncodeFloat16(halves, []float32{0.1, 2049, -7.3, 60000})
					for _, op := range []collectives.Op{collectives.Sum, collectives.Prod, collectives.Min, collectives.Avg} {
						sameBits(r, op, 0.1, 1e17, -1e17, 0.7, math.Copysign(0, -1), 0, 1.0/3, math.NaN())
						sameBits[int8](r, op, 127, 100, -128, 3, -7)
						sameBits(r, op, halves...)
					}
					sameBits[uint64](r, collectives.BitXor, 1<<63, 5, 12, math.MaxUint64)
				})
			}, "TAGWIRE_REPRODUCIBLE=on")
		})
	}
}

func TestManyCallsAtOnce(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		layout{gpus: []int{0, 1, 1}, processes: true}.start(t, func(r rank) {
			var onHost [][]float32
			var onGPU []cuda.Slice[float32]
			for i := range 12 {
				onHost = append(onHost, r.values(1+i*i*300))
				onGPU = append(onGPU, upload(r, onHost[i]))
			}
			var reqs []collectives.Request
			for i, s := range onGPU { // most start before the ranks know each other's GPUs
				host := mem.Of(onHost[i])
				reqs = append(reqs, r.IAllReduce(s.Buffer(), s.Buffer(), collectives.Sum), r.IAllReduce(host, host, collectives.Sum))
			}
			require.NoError(r, collectives.WaitAll(r.ctx, reqs...))
			for i, s := range onGPU {
				holds(r, onHost[i], s, fmt.Sprint("call ", i))
			}
		})
	})
}
