package schedule

// Ring: each rank sends only to the next, and passes on one piece while another
// arrives, so every link is busy all the time and carries the least that it can.
//
//	AllReduce          2(n-1) rounds, 2m(n-1)/n bytes
//	ReduceScatter      n-1 rounds, m(n-1) bytes
//	AllGather(V)       n-1 rounds, m(n-1) bytes
//	Broadcast, Reduce  a chain in k pieces: n-2+k rounds of m/k bytes
var ring = methods{
	AllReduce:     inSegments(method{build: ringAllReduce, cost: ringAllReduceCost, can: unorderedOrTwo}, cutByRank),
	ReduceScatter: {build: ringReduceScatter, cost: ringReduceScatterCost, can: unorderedOrTwo},
	Reduce:        {build: ringReduce, cost: chainCost, can: unorderedOrTwo},
	Broadcast:     {build: ringBroadcast, cost: chainCost},
	AllGather:     {build: ringAllGather, cost: ringAllGatherCost},
	AllGatherV:    {build: ringAllGather, cost: ringAllGatherCost},
}

// unorderedOrTwo admits ordered calls between two ranks, where there is one tree.
func unorderedOrTwo(c *Call, m *Machine) bool { return !c.Ordered || len(m.Hosts) <= 2 }

func ringAllReduce(g group) {
	g.checked = true
	g.allReduceByRing(g.dst, g.src)
}

func (g group) allReduceByRing(out, in Span) {
	dst, src := out.cut(g.n, nil), in.cut(g.n, nil)
	have := src.at(g.ahead(-1))
	for d := 2; d <= g.n; d++ {
		i := g.ahead(-d)
		g.send(g.ahead(1), have)
		g.reduce(g.ahead(-1), dst.at(i), src.at(i))
		g.wait()
		have = dst.at(i)
	}
	g.circulate(dst, have)
}

func ringAllGather(g group) {
	g.checked = true
	dst := g.dstBlocks()
	g.copy(dst.at(g.me), g.src)
	g.circulate(dst, g.src)
}

// circulate fills in the blocks of the other members.
func (g group) circulate(dst blocks, have Span) {
	for d := 1; d < g.n; d++ {
		g.send(g.ahead(1), have)
		have = dst.at(g.ahead(-d))
		g.recv(g.ahead(-1), have)
		g.wait()
	}
}

func ringReduceScatter(g group) {
	g.checked = true
	src := g.srcBlocks()
	for at, n := range g.segments(min(g.n-2, 2)) {
		partial := [2]Span{g.reserve(n), g.reserve(n)}
		have := src.at(g.ahead(-1)).part(at, n)
		for d := 2; d <= g.n; d++ {
			to := partial[d%2]
			if d == g.n {
				to = g.dst.part(at, n)
			}
			g.send(g.ahead(1), have)
			g.reduce(g.ahead(-1), to, src.at(g.ahead(-d)).part(at, n))
			g.wait()
			have = to
		}
	}
}

// chainPieces returns the number of pieces for a chain of n ranks. They are short enough for a
// middle rank of a Reduce to hold two.
func (c *Call) chainPieces(n int) int {
	if n == 2 {
		return c.bufferedCount(c.Count)
	}
	return max(c.pieces(c.Count, n-2), c.segmentCount(2))
}

func ringBroadcast(g group) {
	k := g.chainPieces(g.n)
	for i := range k + 1 {
		if i > 0 && g.ahead(1) != g.Root {
			g.send(g.ahead(1), g.dst.share(i-1, k))
		}
		if i < k && g.me != g.Root {
			g.recv(g.ahead(-1), g.dst.share(i, k))
		}
		g.wait()
	}
}

func ringReduce(g group) {
	k := g.chainPieces(g.n)
	longest := g.src.share(0, k).Len
	partial := [2]Span{g.reserve(longest), g.reserve(longest)}
	var have Span
	for i := range k + 1 {
		if i > 0 && g.me != g.Root {
			g.send(g.ahead(1), have)
		}
		if i < k {
			own := g.src.share(i, k)
			switch g.Root {
			case g.ahead(-1):
				have = own
			case g.me:
				g.reduce(g.ahead(-1), g.dst.share(i, k), own)
			default:
				have = partial[i%2].part(0, own.Len)
				g.reduce(g.ahead(-1), have, own)
			}
		}
		g.wait()
	}
}

func ringAllReduceCost(m *model, bytes int64) nanos {
	t, block := m.shift(1), bytes/int64(m.n)
	return m.series(m.n-1, t, block, reducing) + m.series(m.n-1, t, block, plain)
}

func ringAllGatherCost(m *model, bytes int64) nanos { return m.series(m.n-1, m.shift(1), bytes, plain) }

func ringReduceScatterCost(m *model, bytes int64) nanos {
	k := m.call.segmentCount(min(m.n-2, 2))
	return m.series(k*(m.n-1), m.shift(1), bytes/int64(k), reducing)
}

// chainCost is the time for the first piece to pass every link, and for the others
// to follow at the pace of the slowest.
func chainCost(m *model, bytes int64) nanos {
	k, kind, last := m.call.chainPieces(m.n), plain, (m.root+m.n-1)%m.n
	if m.call.Kind == Reduce {
		kind, last = reducing, m.root
	}
	piece := bytes / int64(k)
	t := m.staggered(m.traffic(bothWays, func(r int) int {
		if r == last {
			return r
		}
		return (r + 1) % m.n
	}))
	hop := func(l link) nanos { return l.overhead + l.wire(piece) + l.latency + m.work(kind, piece) }
	fill := nanos(t.inside)*hop(m.inside) + nanos(t.between)*hop(m.between)
	rest := m.series(k, t, piece, kind)
	return m.check() + max(fill+rest-m.round(t, piece, kind), rest-m.slowest(t).overhead)
}
