package schedule

// Ring: each rank sends only to the next, and passes on one piece while another
// arrives, so every link is busy all the time and carries the least that it can.
//
//	AllReduce          2(n-1) rounds, 2m(n-1)/n bytes
//	ReduceScatter      n-1 rounds, m(n-1) bytes
//	AllGather(V)       n-1 rounds, m(n-1) bytes
//	Broadcast, Reduce  a chain in k pieces: n-2+k rounds of m/k bytes
var ring = methods{
	AllReduce:     {build: ringAllReduce, cost: ringAllReduceCost, can: unorderedOrTwo},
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
	dst, src := g.dstBlocks(), g.srcBlocks()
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

// pieces returns the number of pieces in which count elements go down a pipeline
// with so many ranks between its ends. More pieces fill it sooner, and each costs
// about as much as pieceCost bytes.
func (c *Call) pieces(count, relays, maxBytes int) int {
	const pieceCost, most = 16 << 10, 256
	k := 1
	for k < most && k*k < relays*(count/c.room(pieceCost)) {
		k++
	}
	return max(k, ceilDiv(count, c.room(maxBytes)))
}

// chainPieces leaves room for a relay of a Reduce to hold two pieces.
func (c *Call) chainPieces(n int) int {
	if n == 2 {
		return 1
	}
	return c.pieces(c.Count, n-2, maxScratch/2)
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
