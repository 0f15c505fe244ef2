package schedule

// Pairwise exchange: each rank deals with one other at a time, directly.
//
//	AllToAll, ReduceScatter  n-1 rounds of m bytes
var pairwise = methods{
	AllToAll:      {build: pairwiseAllToAll, cost: pairwiseAllToAllCost},
	ReduceScatter: {build: pairwiseReduceScatter, cost: pairwiseReduceScatterCost, can: pairwiseReduces},
}

// pairwiseReduces reports whether pairwise can do a ReduceScatter. It leaves blocks longer
// than maxBuffered to the algorithms that cut them.
func pairwiseReduces(c *Call, m *Machine) bool { return unorderedOrTwo(c, m) && c.fitsBuffer() }

// partner returns the member that this one meets in a turn of a round-robin
// tournament, which has n turns. It is this member when it sits the turn out.
func (g group) partner(turn int) int {
	if g.n&(g.n-1) == 0 {
		return g.me ^ turn
	}
	return (turn - g.me + g.n) % g.n
}

// pairwiseAllToAll swaps blocks in a tournament. In place, a block waits in scratch
// for one round, until the block that it replaces has left.
func pairwiseAllToAll(g group) {
	g.checked = g.n == 2
	for at, n := range g.segments(2) {
		dst, src := g.dstBlocks().slice(at, n), g.srcBlocks().slice(at, n)
		turns := doubleBuffer{g.reserve(n), g.reserve(n)}
		to, from := dst(g.me), src(g.me) // the copy that is due
		for turn := range g.n {
			peer := g.partner(turn)
			if peer == g.me {
				continue
			}
			g.copy(to, from)
			to, from = dst(peer), dst(peer)
			if g.InPlace {
				from = turns.after(turns.idle)
			}
			g.send(peer, src(peer))
			g.recv(peer, from)
			g.wait()
		}
		g.copy(to, from)
	}
}

func pairwiseReduceScatter(g group) {
	g.checked = true
	g.reduceToOwners(g.dst, g.srcBlocks())
}

// reduceToOwners reduces block i of in at member i, into out. There may be fewer
// blocks than members.
func (g group) reduceToOwners(out Span, in blocks) {
	own := out
	if g.me < in.n {
		own = in.at(g.me)
	}
	for d := 1; d < g.n; d++ {
		if owner := g.ahead(d); owner < in.n {
			g.send(owner, in.at(owner))
		}
		if g.me < in.n {
			g.reduce(g.ahead(-d), out, own)
			own = out
		}
		g.wait()
	}
}

// pairwiseCost is the time for every rank to meet every other in turn.
func (m *model) pairwiseCost(bytes int64, t transfer) nanos {
	near := m.round(traffic{ways: bothWays, inside: m.n}, bytes, t)
	far := m.series(m.n-m.widest, traffic{ways: bothWays, between: m.n, busiest: m.widest}, bytes, t)
	return nanos(m.widest-1)*near + far
}

func pairwiseAllToAllCost(m *model, bytes int64) nanos {
	return m.checkBeyondTwo() + m.segmented(2, bytes, func(bytes int64) nanos {
		cost := m.pairwiseCost(bytes, plain)
		if m.n&(m.n-1) != 0 {
			cost += cost / nanos(m.n-1) // the turn that is sat out
		}
		return cost
	})
}

func pairwiseReduceScatterCost(m *model, bytes int64) nanos {
	if m.widest == m.n {
		return m.pairwiseCost(bytes, reducing)
	}
	// Every shift takes some message between hosts.
	busiest := ceilDiv(m.widest*(m.n-m.widest), m.n-1)
	return m.series(m.n-1, traffic{ways: bothWays, between: m.n, busiest: busiest}, bytes, reducing)
}
