package schedule

import "time"

// A Call is one rank's view of a collective. Its maker has checked it.
//
// Broadcast uses Dst alone. Off the root, Reduce and Gather have no Dst and
// Scatter has no Src.
type Call struct {
	Kind Kind
	// Count is the whole length for AllReduce, Reduce, Broadcast and the scans, and one
	// rank's block for AllGather, ReduceScatter, AllToAll, Gather and Scatter, and
	// off the root for GatherV and ScatterV. For ReduceScatterV it is the longest block.
	Count    int
	ElemSize int // bytes
	Root     int
	Ordered  bool // reduce by the canonical tree
	OnDevice bool // Src and Dst are on a GPU
	HostOp   bool // only a CPU can apply the operator

	Rank int
	// InPlace says that Src and Dst coincide, or that the smaller is this rank's
	// block of the larger. It may differ between ranks, and changes no message.
	InPlace bool
	// SrcCounts and DstCounts give the lengths of blocks that are packed in rank
	// order: DstCounts for AllGatherV and the root of GatherV, SrcCounts for ReduceScatterV and the
	// root of ScatterV, and both for AllToAllV. In GatherV, ScatterV and AllToAllV each block
	// travels directly as one message, even if empty, so that its receiver sees
	// whether the counts agree.
	SrcCounts, DstCounts []int
}

// A Link describes the path between two ranks.
type Link struct {
	Latency   time.Duration
	Overhead  time.Duration // a rank's own time for each send or receive
	Bandwidth float64       // bytes a second: of a rank inside a host, of a host between them
	// A message longer than EagerLimit first waits for a round trip. Zero leaves that out.
	EagerLimit int64
}

// A Machine is where the ranks run. All of them must describe it alike.
type Machine struct {
	// Hosts gives the host of each rank. Hosts are numbered from 0 in order of
	// their first rank, and the ranks of one need not be adjacent.
	Hosts           []int
	Inside, Between Link
	Crowding        float64 // ranks a core, at least 1
	// Graph, which is optional, gives the number of links from each rank to each
	// other. Every link has the bandwidth of Inside.
	Graph [][]int
	// Fabric matters only to calls on device memory. See [Machine.OnGPUs].
	Fabric Fabric
}
