package schedule

import "math/bits"

// Halving-doubling: in round k each rank gives half of what it is reducing to the
// one whose number differs in bit k, and the results come back the same way.
// Neighbours meet first, which gives the canonical tree and keeps the longest
// messages inside hosts. Where n is no power of two, folding adds a round of m
// bytes at each end.
//
//	AllReduce, Reduce, Broadcast  2 log n rounds, 2m(n-1)/n bytes
//	ReduceScatter                 log n + 1 rounds, mn bytes
var halvingDoubling = methods{
	AllReduce:     inSegments(method{build: halvingAllReduce, cost: halvingAllReduceCost}, cutInHalfUnlessFolded),
	Reduce:        {build: halvingReduce, cost: halvingReduceCost},
	Broadcast:     {build: halvingBroadcast, cost: halvingBroadcastCost},
	ReduceScatter: {build: halvingReduceScatter, cost: halvingReduceScatterCost, can: halvingScatters},
}

// halvingScatters reports whether halving can do a ReduceScatter. It leaves long blocks
// between two ranks to the ring, which cuts them without copying.
func halvingScatters(c *Call, m *Machine) bool { return len(m.Hosts) > 2 || c.fitsBuffer() }

// reverse reverses the bits of a leaf's number. Halving leaves each leaf with the
// piece that has the reverse of its number.
func (f folding) reverse(leaf int) int {
	return int(bits.Reverse(uint(leaf)) >> (bits.UintSize - log2(f.leaves)))
}

// half returns what is left to a leaf once it has met the one at distance d, of
// data that has a block for each leaf.
func (f folding) half(data blocks, leaf, d int) Span {
	width := f.leaves / (2 * d)
	first := f.reverse(leaf) &^ (width - 1)
	return data.run(first, first+width)
}

// halve reduces in, and leaves each holder's piece of the result in last.
func (g group) halve(f folding, last Span, work, in blocks) {
	if !f.holds(g.me) {
		g.send(g.me^1, in.whole)
		g.wait()
		return
	}
	if f.paired(g.me) {
		g.reduce(g.me^1, work.whole, in.whole)
		g.wait()
		in = work
	}
	leaf := f.leaf(g.me)
	for d := 1; d < f.leaves; d *= 2 {
		peer, to := f.holder(leaf^d), f.half(work, leaf, d)
		if 2*d == f.leaves {
			to = last
		}
		g.send(peer, f.half(in, leaf^d, d))
		g.reduce(peer, to, f.half(in, leaf, d))
		g.wait()
		in = work
	}
}

// halveEvenly is halve with equal pieces that stay in work, which it returns cut.
func (g group) halveEvenly(f folding, work, in Span) blocks {
	pieces := work.cut(f.leaves, nil)
	g.halve(f, pieces.at(f.reverse(f.leaf(g.me))), pieces, in.cut(f.leaves, nil))
	return pieces
}

// double reverses the halving. At each level, a leaf is sent the other half if wants reports
// true for it.
func (g group) double(f folding, data blocks, wants func(leaf, d int) bool) {
	if !f.holds(g.me) {
		return
	}
	leaf := f.leaf(g.me)
	for d := f.leaves / 2; d > 0; d /= 2 {
		if wants(leaf^d, d) {
			g.send(f.holder(leaf^d), f.half(data, leaf, d))
		}
		if wants(leaf, d) {
			g.recv(f.holder(leaf^d), f.half(data, leaf^d, d))
		}
		g.wait()
	}
}

// unfold passes data from the holder of each pair to the other member.
func (g group) unfold(f folding, data Span) {
	if !f.holds(g.me) {
		g.recv(g.me^1, data)
	} else if f.paired(g.me) {
		g.send(g.me^1, data)
	}
	g.wait()
}

// onPath reports whether a leaf heads its subtree on the way from or to the root's,
// when the leaves at distance d meet.
func (f folding) onPath(leaf, d int) bool { return leaf^f.leaf(f.root) < d }

func halvingAllReduce(g group) {
	g.checked = g.n == 2
	g.allReduceByHalving(g.dst, g.src)
}

func (g group) allReduceByHalving(out, in Span) {
	f := fold(g.n, 0)
	g.double(f, g.halveEvenly(f, out, in), func(int, int) bool { return true })
	g.unfold(f, out)
}

func halvingReduce(g group) {
	g.checked = g.n == 2
	f := fold(g.n, g.Root)
	for at, n := range g.segments(1) {
		g.double(f, g.halveEvenly(f, g.resultOrScratch(at, n), g.src.part(at, n)), f.onPath)
	}
}

func halvingBroadcast(g group) { g.broadcastByHalving(g.Root, g.dst) }

func (g group) broadcastByHalving(root int, data Span) {
	f := fold(g.n, root)
	leaf, pieces := f.leaf(g.me), data.cut(f.leaves, nil)
	for d := 1; d < f.leaves && f.holds(g.me); d *= 2 {
		if f.onPath(leaf, d) {
			g.send(f.holder(leaf^d), f.half(pieces, leaf^d, d))
		} else if f.onPath(leaf^d, d) {
			g.recv(f.holder(leaf^d), f.half(pieces, leaf, d))
		}
		g.wait()
	}
	g.double(f, pieces, func(leaf, d int) bool { return !f.onPath(leaf, d) })
	g.unfold(f, data)
}

// halvingCopies is the scratch that a ReduceScatter needs, in blocks.
func halvingCopies(n int) int {
	if n == 2 {
		return 0
	}
	return n
}

func halvingReduceScatter(g group) {
	g.checked = g.n == 2
	f := fold(g.n, 0)
	piece := f.reverse(f.leaf(g.me))
	for at, n := range g.segments(halvingCopies(g.n)) {
		out, work, in := g.dst.part(at, n), g.reserve(g.n*n), g.src
		if n < g.Count {
			for i := range g.n {
				g.copy(work.share(i, g.n), g.srcBlocks().at(i).part(at, n))
			}
			g.wait()
			in = work
		}
		counts := make([]int, f.leaves)
		for leaf := range counts {
			counts[leaf] = (f.first(leaf+1) - f.first(leaf)) * n
		}
		pieces, from := work.cut(f.leaves, counts), f.holder(piece)
		if from == g.me && !f.paired(g.me) {
			g.halve(f, out, pieces, in.cut(f.leaves, counts))
			continue
		}
		g.halve(f, pieces.at(piece), pieces, in.cut(f.leaves, counts))
		for i := f.first(piece); i < f.first(piece+1) && f.holds(g.me); i++ {
			if i == g.me {
				g.copy(out, work.share(i, g.n))
			} else {
				g.send(i, work.share(i, g.n))
			}
		}
		if from != g.me {
			g.recv(from, out)
		}
	}
}
