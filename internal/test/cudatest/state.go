package cudatest

import (
	"hash/fnv"
	"sync/atomic"
)

// state mirrors struct machine in testdata/machine.h, which explains the fields. The
// libraries refuse to compile if the two differ in size.
type state struct {
	name                                   [32]byte
	count, toSwitch, pciePeers, capability uint64
	gpus                                   [MaxGPUs]gpuState

	pcieBytes, localBytes, pageableCopies, launches, peakHandles atomic.Uint64

	functions [256]functionState

	processCount atomic.Uint64
	processes    [1024]processState

	violations, violationsTaken atomic.Uint64
	violation                   [32][256]byte

	_ [1 + 8192]uint64 // the open handles
}

type gpuState struct {
	uuid                           [16]byte
	name                           [48]byte
	links                          [MaxGPUs]uint64
	sent                           [MaxGPUs]atomic.Uint64
	lost, loseAfter, full, stalled atomic.Uint64
}

type functionState struct{ key, calls, failFrom, failTo, result, gate atomic.Uint64 }

type processState struct {
	pid                                                              atomic.Uint64
	contexts, allocations, pinned, streams, events, modules, handles atomic.Int64
	deviceBytes, pinnedBytes                                         atomic.Int64
}

// function finds a function's entry as the libraries do, making it if need be.
func (s *state) function(name string) *functionState {
	h := fnv.New64a()
	h.Write([]byte(name))
	key := h.Sum64()
	for i := key; ; i++ {
		f := &s.functions[i%uint64(len(s.functions))]
		if f.key.CompareAndSwap(0, key) || f.key.Load() == key {
			return f
		}
	}
}
