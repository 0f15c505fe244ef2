package schedule

// Recursive doubling: in round k each rank exchanges all that it has with the one
// whose number differs in bit k. Where n is no power of two, some ranks first fold
// into a neighbour and get the result from it, which adds two rounds.
//
//	AllReduce  log n rounds, m log n bytes; the canonical tree
//	AllGather  log n rounds, m(n-1) bytes
//	Scan       log n rounds, m log n bytes; rank r hears from r-2^k
//	ExScan     one round more, in which each rank hears from the one before
var recursiveDoubling = methods{
	AllReduce: {build: doublingAllReduce, cost: doublingAllReduceCost},
	AllGather: {build: doublingAllGather, cost: doublingAllGatherCost},
	Scan:      {build: doublingScan, cost: onlyChoice},
	ExScan:    {build: doublingExScan, cost: onlyChoice},
}

func doublingAllReduce(g group) {
	g.checked = g.n == 2
	for at, n := range g.segments(1) {
		g.allReduceByDoubling(g.dst.part(at, n), g.src.part(at, n))
	}
}

// allReduceByDoubling reserves one copy of the data.
func (g group) allReduceByDoubling(out, in Span) {
	f := fold(g.n, 0)
	if !f.holds(g.me) {
		g.send(g.me^1, in)
		g.wait()
		g.recv(g.me^1, out)
		g.wait()
		return
	}
	turns := g.newDoubleBuffer(out, log2(f.leaves))
	if f.paired(g.me) {
		g.reduce(g.me^1, turns.idle, in)
		g.wait()
		in = turns.idle
	}
	for d := 1; d < f.leaves; d *= 2 {
		peer, to := f.holder(f.leaf(g.me)^d), turns.after(in)
		g.send(peer, in)
		g.reduce(peer, to, in)
		g.wait()
		in = to
	}
	g.copy(out, in)
	if f.paired(g.me) {
		g.send(g.me^1, in)
	}
	g.wait()
}

// A doubleBuffer holds two buffers that are used in turn, because a value cannot be
// overwritten while it is being sent.
type doubleBuffer struct{ next, idle Span }

// newDoubleBuffer pairs out with scratch. It orders them so that the last of the given number
// of turns writes out, unless the first value is already there.
func (b *builder) newDoubleBuffer(out Span, turns int) doubleBuffer {
	spare := b.reserve(out.Len)
	if turns%2 == 1 {
		return doubleBuffer{out, spare}
	}
	return doubleBuffer{spare, out}
}

// after returns the place for the value that follows current.
func (a *doubleBuffer) after(current Span) Span {
	if a.next != current {
		a.next, a.idle = a.idle, a.next
	}
	return a.idle
}

func doublingAllGather(g group) {
	g.checked = g.n == 2
	f, dst := fold(g.n, 0), g.dstBlocks()
	if !f.holds(g.me) {
		g.send(g.me^1, g.src)
		g.wait()
		g.recv(g.me^1, g.dst)
		return
	}
	g.copy(dst.at(g.me), g.src)
	if f.paired(g.me) {
		g.recv(g.me^1, dst.at(g.me^1))
		g.wait()
	}
	leaf := f.leaf(g.me)
	for d := 1; d < f.leaves; d *= 2 {
		have := dst.run(f.under(leaf, d))
		if d == 1 && !f.paired(g.me) {
			have = g.src
		}
		g.send(f.holder(leaf^d), have)
		g.recv(f.holder(leaf^d), dst.run(f.under(leaf^d, d)))
		g.wait()
	}
	if f.paired(g.me) {
		g.send(g.me^1, g.dst)
	}
}

func doublingScan(g group) {
	for at, n := range g.segments(1) {
		g.scanByDoubling(g.dst.part(at, n), g.src.part(at, n))
	}
}

// scanByDoubling reserves one copy of the data.
func (g group) scanByDoubling(out, in Span) {
	turns := g.newDoubleBuffer(out, log2(g.me)+1)
	if g.me == 0 {
		g.copy(out, in)
	}
	for d := 1; d < g.n; d *= 2 {
		sends := g.me+d < g.n
		if sends {
			g.send(g.me+d, in)
		}
		if g.me >= d {
			to := out
			if sends {
				to = turns.after(in)
			}
			g.reduce(g.me-d, to, in)
			in = to
		}
		g.wait()
	}
	if g.me > 0 {
		g.copy(out, in)
	}
}

// doublingExScan passes each rank's values to the next, and then all but rank 0 scan those.
func doublingExScan(g group) {
	rest := group{builder: g.builder, me: g.me - 1, n: g.n - 1}
	for rank := 1; rank < g.n; rank++ {
		rest.ranks = append(rest.ranks, rank)
	}
	for at, n := range g.segments(2) {
		out, in := g.dst.part(at, n), g.src.part(at, n)
		if g.me+1 < g.n {
			g.send(g.me+1, in)
		}
		if g.me == 0 {
			continue
		}
		previous := out
		if g.InPlace && g.me+1 < g.n { // out is being sent
			previous = g.reserve(n)
		}
		g.recv(g.me-1, previous)
		g.wait()
		rest.scanByDoubling(out, previous)
	}
}

func doublingAllReduceCost(m *model, bytes int64) nanos {
	return m.checkBeyondTwo() + m.segmented(1, bytes, func(bytes int64) nanos {
		cost := m.foldCost(bytes, reducing) + m.foldCost(bytes, plain)
		for d := 1; 2*d <= m.n; d *= 2 {
			cost += m.round(m.butterfly(d), bytes, reducing)
		}
		return cost
	})
}

func doublingAllGatherCost(m *model, bytes int64) nanos {
	f := fold(m.n, 0)
	cost := m.checkBeyondTwo() + m.foldCost(bytes, plain) + m.foldCost(int64(m.n)*bytes, plain)
	for d := 1; d < f.leaves; d *= 2 {
		cost += m.round(m.butterfly(d), int64(f.first(d))*bytes, plain)
	}
	return cost
}
