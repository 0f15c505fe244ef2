package schedule

import (
	"math"
	"slices"
)

// nanos is an estimated time. Estimates are integers so that all platforms agree on
// them. The few floating-point expressions have no sum for a compiler to fuse.
type nanos int64

// never is the cost of a method that is used only when forced.
const never nanos = math.MaxInt64 - 1

// The speeds of a core, which a Machine does not describe.
const (
	copyRate   = 20   // bytes a nanosecond
	reduceRate = 20   // bytes of result a nanosecond
	turnTime   = 1000 // nanoseconds that a message waits for each other rank on its receiver's core
)

// uncrowded is one rank a core, in the fixed point of model.crowding.
const uncrowded = 16

// deviceSpeed is how many times as fast as a core a GPU copies and reduces.
const deviceSpeed = 12

func (m *model) copyTime(bytes int64) nanos   { return nanos(bytes / (copyRate * m.speed)) }
func (m *model) reduceTime(bytes int64) nanos { return nanos(bytes / (reduceRate * m.speed)) }

// A transfer says what a receiver does with a message.
type transfer bool

const (
	plain    transfer = false
	reducing transfer = true
)

func (m *model) work(t transfer, bytes int64) nanos {
	if t == reducing {
		return m.reduceTime(bytes)
	}
	return 0
}

type link struct {
	latency, overhead nanos
	bandwidth         float64
	eagerLimit        int64
}

// wire is the time for which one message occupies the link.
func (l link) wire(bytes int64) nanos {
	t := nanos(float64(bytes) * 1e9 / l.bandwidth)
	if l.eagerLimit > 0 && bytes > l.eagerLimit {
		t += 2 * (l.latency + 2*l.overhead)
	}
	return t
}

// A model estimates the time of a call on a machine, or of a phase on part of it.
type model struct {
	call            *Call // what all ranks agree on
	inside, between link
	crowding        nanos
	speed           int64  // of local steps, in cores
	forest          []tree // over the machine's graph, if the call can use one

	hosts     []int // by rank
	sizes     []int // by host
	n, widest int
	root      int
	phase     bool // it describes part of an algorithm
	sharing   int  // how many such phases share each host's bandwidth
}

func newModel(c *Call, machine *Machine) *model {
	agreed := &Call{Kind: c.Kind, Count: c.Count, ElemSize: c.ElemSize, OnDevice: c.OnDevice}
	m := &model{call: agreed, sharing: 1, speed: 1}
	if c.OnDevice && !c.HostOp {
		m.speed = deviceSpeed
	}
	m.place(machine.Hosts)
	switch c.Kind {
	case Barrier, AllToAllV, GatherV, ScatterV:
		agreed.Count = 0
	case AllGatherV:
		agreed.Count = sum(c.DstCounts) / m.n
	case Reduce, Broadcast, Gather, Scatter:
		m.root = c.Root
	}
	if c.Kind == Broadcast || c.Kind == AllReduce {
		m.forest = packTrees(machine.Graph, m.root)
	}
	m.crowding = max(uncrowded, nanos(machine.Crowding*uncrowded))
	convert := func(l Link) link {
		wait := (m.crowding - uncrowded) * turnTime / uncrowded
		return link{nanos(l.Latency) + wait, nanos(l.Overhead), max(l.Bandwidth, 1e6), l.EagerLimit}
	}
	m.inside, m.between = convert(machine.Inside), convert(machine.Between)
	return m
}

func (m *model) place(hosts []int) {
	m.hosts, m.n, m.sizes = hosts, len(hosts), make([]int, slices.Max(hosts)+1)
	for _, host := range hosts {
		m.sizes[host]++
	}
	m.widest = slices.Max(m.sizes)
}

func (m *model) bytes() int64 { return int64(m.call.Count) * int64(m.call.ElemSize) }

func (m *model) crowded() bool { return m.crowding > uncrowded }

// everywhere is the time for every rank to do the same work.
func (m *model) everywhere(work nanos) nanos { return work * m.crowding / uncrowded }

// shared is the time for all the cores to do a total of work.
func (m *model) shared(work nanos) nanos {
	if !m.crowded() {
		return 0
	}
	return m.everywhere(work) / nanos(m.n)
}

// segmented is the time of an algorithm that works in segments.
func (m *model) segmented(copies int, bytes int64, each func(bytes int64) nanos) nanos {
	k := m.call.segmentCount(copies)
	return nanos(k) * each(bytes/int64(k))
}

// onlyChoice is the cost of a method that is the only one for its kind.
func onlyChoice(*model, int64) nanos { return 0 }
