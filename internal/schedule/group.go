package schedule

// A group is some ranks, this one among them, that run an algorithm together. Its
// methods name members by their place in it, so one algorithm serves the whole
// communicator, a host, or one rank from each host.
type group struct {
	*builder
	ranks []int // nil for every rank in order
	me, n int
}

func (b *builder) everyone() group { return group{builder: b, me: b.Rank, n: len(b.machine.Hosts)} }

func (g group) rank(member int) int {
	if g.ranks == nil {
		return member
	}
	return g.ranks[member]
}

// ahead returns the member d places after this one, going round. d may be negative.
func (g group) ahead(d int) int { return ((g.me+d)%g.n + g.n) % g.n }

func (g group) send(member int, from Span) {
	g.add(Step{Action: Send, Peer: g.rank(member), A: from})
}

func (g group) recv(member int, to Span) {
	g.add(Step{Action: Recv, Peer: g.rank(member), To: to})
}

// reduce combines own with a message. The lower member's value is on the left.
func (g group) reduce(member int, to, own Span) {
	action := ReduceRecv
	if member < g.me {
		action = RecvReduce
	}
	g.add(Step{Action: action, Peer: g.rank(member), To: to, A: own})
}

// dstBlocks cuts Dst into a block for each rank.
func (g group) dstBlocks() blocks {
	if g.Kind == AllGatherV || g.Kind == AllToAllV || g.Kind == GatherV {
		return g.dst.cut(g.n, g.DstCounts)
	}
	return g.dst.cut(g.n, nil)
}

// srcBlocks cuts Src into a block for each rank.
func (g group) srcBlocks() blocks {
	if g.Kind == AllToAllV || g.Kind == ScatterV || g.Kind == ReduceScatterV {
		return g.src.cut(g.n, g.SrcCounts)
	}
	return g.src.cut(g.n, nil)
}

// A folding maps n members onto the leaves of the canonical tree, whose number is
// a power of two. Each of the first few leaves is a pair of members. One holds the
// leaf and takes part in the tree; the other deals only with its holder.
type folding struct {
	leaves, pairs int
	root          int // holds its leaf; in other pairs the lower member does
}

func fold(n, root int) folding {
	leaves := 1 << log2(n)
	return folding{leaves, n - leaves, root}
}

// first returns the lowest member of a leaf, or n for the leaf past the last.
func (f folding) first(leaf int) int { return leaf + min(leaf, f.pairs) }

func (f folding) paired(member int) bool { return member < 2*f.pairs }

func (f folding) leaf(member int) int {
	if f.paired(member) {
		return member / 2
	}
	return member - f.pairs
}

func (f folding) holder(leaf int) int {
	if leaf == f.leaf(f.root) {
		return f.root
	}
	return f.first(leaf)
}

func (f folding) holds(member int) bool { return f.holder(f.leaf(member)) == member }

// under returns the range of members in the subtree that has so many leaves, the
// given one among them.
func (f folding) under(leaf, width int) (from, to int) {
	leaf &^= width - 1
	return f.first(leaf), f.first(leaf + width)
}

// combineAll reduces one value from each member into to, by the canonical tree. It
// overwrites all the values but this member's own, and the slice too.
func (g group) combineAll(to Span, values []Span) {
	own := values[g.me]
	join := func(left, right Span, last bool) Span {
		result := left
		if last {
			result = to
		} else if left == own {
			result = right
		}
		g.combine(result, left, right)
		return result
	}
	f := fold(g.n, 0)
	for leaf := range f.leaves {
		i := f.first(leaf)
		if f.paired(i) {
			values[leaf] = join(values[i], values[i+1], false)
		} else {
			values[leaf] = values[i]
		}
	}
	for n := f.leaves / 2; n > 0; n /= 2 {
		for i := range n {
			values[i] = join(values[2*i], values[2*i+1], n == 1)
		}
	}
}
