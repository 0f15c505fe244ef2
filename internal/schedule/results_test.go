package schedule

import (
	"fmt"
	"slices"
)

// shape returns the lengths of a call's buffers, and the offset of the smaller
// within the larger when in place.
func shape(c *Call, n int) (src, dst, own int) {
	atRoot := c.Rank == c.Root
	switch k := c.Kind; {
	case k == Barrier:
		return 0, 0, 0
	case k == Broadcast, !atRoot && (k == Scatter || k == ScatterV):
		return 0, c.Count, 0
	case !atRoot && (k == Reduce || k == Gather || k == GatherV):
		return c.Count, 0, 0
	case k == AllGather, k == Gather:
		return c.Count, n * c.Count, c.Rank * c.Count
	case k == ReduceScatter, k == Scatter:
		return n * c.Count, c.Count, c.Rank * c.Count
	case k == AllToAll:
		return n * c.Count, n * c.Count, 0
	case k == AllGatherV, k == GatherV:
		return c.DstCounts[c.Rank], sum(c.DstCounts), sum(c.DstCounts[:c.Rank])
	case k == ScatterV, k == ReduceScatterV:
		return sum(c.SrcCounts), c.SrcCounts[c.Rank], sum(c.SrcCounts[:c.Rank])
	case k == AllToAllV:
		return sum(c.SrcCounts), sum(c.DstCounts), 0
	}
	return c.Count, c.Count, 0
}

func canonical(n int) value {
	p := 1
	for 2*p <= n {
		p *= 2
	}
	var values []value
	for rank := 0; rank < n; rank++ {
		v := input(rank)
		if rank < 2*(n-p) {
			rank++
			v = v.op(input(rank))
		}
		values = append(values, v)
	}
	for len(values) > 1 {
		values = append(values[2:], values[0].op(values[1]))
	}
	return values[0]
}

// prefix returns the tree of a Scan over the width ranks that end at last.
func prefix(last, width int) value {
	switch {
	case width == 1:
		return input(last)
	case last < width/2:
		return prefix(last, width/2)
	}
	return prefix(last-width/2, width/2).op(prefix(last, width/2))
}

// expected returns what a rank's Dst must hold. total is the canonical reduction.
func expected(ranks []*process, c *Call, total value) (want buffer) {
	end := 0
	add := func(v value, from, n int) {
		if n > 0 {
			v.shift, end = from-end, end+n
			want = want.with(run{end, v})
		}
	}
	if ranks[c.Rank].regions[Dst].len == 0 {
		return nil
	}
	switch c.Kind {
	case AllReduce, Reduce:
		add(total, 0, c.Count)
	case ReduceScatter:
		add(total, c.Rank*c.Count, c.Count)
	case ReduceScatterV:
		add(total, sum(c.SrcCounts[:c.Rank]), c.SrcCounts[c.Rank])
	case Scan:
		add(prefix(c.Rank, 1<<16), 0, c.Count)
	case ExScan:
		add(prefix(c.Rank-1, 1<<16), 0, c.Count)
	case Broadcast:
		add(input(c.Root), 0, c.Count)
	case Scatter:
		add(input(c.Root), c.Rank*c.Count, c.Count)
	case ScatterV:
		counts := ranks[c.Root].call.SrcCounts
		add(input(c.Root), sum(counts[:c.Rank]), counts[c.Rank])
	default:
		for rank, p := range ranks {
			switch c.Kind {
			case AllToAll:
				add(input(rank), c.Rank*c.Count, c.Count)
			case AllToAllV:
				add(input(rank), sum(p.call.SrcCounts[:c.Rank]), p.call.SrcCounts[c.Rank])
			default:
				add(input(rank), 0, p.regions[Src].len)
			}
		}
	}
	return want
}

// anyTree forgets the order in which inputs were combined.
func (b buffer) anyTree() (result buffer) {
	for _, r := range b {
		r.tree = 0
		result = result.with(r)
	}
	return result
}

func checkResults(ranks []*process) error {
	total := canonical(len(ranks))
	var first buffer
	for rank, p := range ranks {
		c := &p.call
		if c.Kind == ExScan && rank == 0 { // it gets no result
			continue
		}
		got, want := p.memory.read(p.regions[Dst].at, p.regions[Dst].len), expected(ranks, c, total)
		if rank == 0 {
			first = got
		}
		exact := slices.Equal(got, want)
		switch {
		case !exact && !slices.Equal(got.anyTree(), want.anyTree()):
			return fmt.Errorf("rank %d does not get each input exactly once", rank)
		case !exact && (c.Ordered || c.Kind == Scan || c.Kind == ExScan):
			return fmt.Errorf("rank %d does not get the canonical tree", rank)
		case c.Kind == AllReduce && !slices.Equal(got, first):
			return fmt.Errorf("rank %d gets another tree than rank 0", rank)
		}
	}
	return nil
}
