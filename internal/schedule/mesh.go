package schedule

import "slices"

// Mesh: all pairs at once. Reductions follow the canonical tree.
//
//	AllGather(V), AllToAll(V), ReduceScatter(V), Barrier  one round, n-1 messages of m bytes
//	AllReduce  the same if m is small; otherwise two rounds, each n-1 messages of m/n bytes
var mesh = methods{
	Barrier:        {build: meshAllReduce, cost: meshAllReduceCost},
	AllReduce:      {build: meshAllReduce, cost: meshAllReduceCost},
	ReduceScatter:  {build: meshReduceScatter, cost: meshReduceScatterCost},
	ReduceScatterV: {build: meshReduceScatter, cost: onlyChoice},
	AllGather:      {build: meshAllGather, cost: meshAllGatherCost},
	AllGatherV:     {build: meshAllGather, cost: meshAllGatherCost},
	AllToAll:       {build: meshAllToAll, cost: meshAllToAllCost},
	AllToAllV:      {build: meshAllToAllV, cost: onlyChoice},
}

// exchange begins a send to every other member and a receive from each. Members start with
// their neighbours, so that they do not all send to the same one first.
func (g group) exchange(to, from func(member int) Span) {
	for d := 1; d < g.n; d++ {
		g.send(g.ahead(d), from(g.ahead(d)))
		g.recv(g.ahead(-d), to(g.ahead(-d)))
	}
}

// always gives every member the same span.
func always(s Span) func(int) Span { return func(int) Span { return s } }

// collect begins an exchange into scratch of what each member has for this one,
// and returns where all n values will be. room holds the n-1 that arrive.
func (g group) collect(room Span, from func(member int) Span) []Span {
	own := from(g.me)
	values := make([]Span, g.n)
	values[g.me] = own
	for d := 1; d < g.n; d++ {
		values[g.ahead(d)] = room.part((d-1)*own.Len, own.Len)
	}
	g.exchange(func(member int) Span { return values[member] }, from)
	return values
}

// meshReduce reduces what each member has for this one into out.
func (g group) meshReduce(out Span, from func(member int) Span) {
	if g.n == 2 && from(g.me^1) != out {
		g.send(g.me^1, from(g.me^1))
		g.reduce(g.me^1, out, from(g.me))
	} else {
		values := g.collect(g.reserve((g.n-1)*out.Len), from)
		g.wait()
		g.combineAll(out, values)
	}
	g.wait()
}

// sendsWhole reports whether a mesh AllReduce is small enough for every rank to
// reduce all of it, which saves a round.
func (c *Call) sendsWhole(n int) bool { return c.Count <= c.elements(8<<10)/n }

func meshAllReduce(g group) {
	g.checked = true
	if g.Kind == Barrier || g.sendsWhole(g.n) {
		g.meshReduce(g.dst, always(g.src))
		return
	}
	for at, n := range g.split(g.shardedCount(g.n, 1)) {
		dst := g.dst.part(at, n).cut(g.n, nil)
		g.meshReduce(dst.at(g.me), g.src.part(at, n).cut(g.n, nil).at)
		g.exchange(dst.at, always(dst.at(g.me)))
	}
}

// slice narrows each block to n elements, from at on, or to as many of those as it has.
func (b blocks) slice(at, n int) func(int) Span {
	return func(i int) Span { return b.at(i).clip(at, n) }
}

func meshReduceScatter(g group) {
	g.checked = true
	src := g.srcBlocks()
	for at, n := range g.segments(g.n - 1) {
		g.meshReduce(g.dst.clip(at, n), src.slice(at, n))
	}
}

func meshAllGather(g group) {
	g.checked = true
	dst := g.dstBlocks()
	g.exchange(dst.at, always(g.src))
	g.copy(dst.at(g.me), g.src)
}

func meshAllToAll(g group) {
	g.checked = true
	for at, n := range g.segments(g.n - 1) {
		dst, src := g.dstBlocks().slice(at, n), g.srcBlocks().slice(at, n)
		if !g.InPlace {
			g.exchange(dst, src)
			g.copy(dst(g.me), src(g.me))
			continue
		}
		values := g.collect(g.reserve((g.n-1)*n), src)
		g.wait()
		for i, value := range values {
			g.copy(dst(i), value)
		}
	}
}

func meshAllToAllV(g group) {
	g.checked = true
	dst, src := g.dstBlocks(), g.srcBlocks()
	if g.InPlace {
		g.swapInBatches(dst)
		return
	}
	g.exchange(dst.at, src.at)
	g.copy(dst.at(g.me), src.at(g.me))
}

// swapInBatches swaps whole blocks with the other members, as many at a time as scratch holds.
// All members meet their partners in one order, so the earliest unfinished swap has begun on
// both sides, however each cuts its batches.
//
// The messages of the agreement check must go in the first round, so the previous member's
// block stays in scratch to the end.
func (g group) swapInBatches(data blocks) {
	next, previous := g.ahead(1), g.ahead(-1)
	early := g.reserve(data.at(previous).Len)
	g.send(next, data.at(next))
	g.recv(previous, early)

	var arrived [][2]Span // to and from
	flush := func() {
		g.wait()
		for _, move := range arrived {
			g.copy(move[0], move[1])
		}
		arrived, g.reserved = arrived[:0], early.Len
	}
	for turn := range g.n {
		peer := g.partner(turn)
		if peer == g.me {
			continue
		}
		block := data.at(peer)
		if peer != previous {
			if len(arrived) > 0 && g.reserved+block.Len > g.elements(maxScratch) {
				flush()
				g.wait()
			}
			room := g.reserve(block.Len)
			g.recv(peer, room)
			arrived = append(arrived, [2]Span{block, room})
		}
		if peer != next {
			g.send(peer, block)
		}
	}
	flush()
	g.copy(data.at(previous), early)
}

// meshCost is the time for so many exchanges at once.
func (m *model) meshCost(exchanges int, bytes int64) nanos {
	each := func(near, far int) (posts, wire nanos) {
		posts = 2 * nanos(exchanges) * (nanos(near)*m.inside.overhead + nanos(far)*m.between.overhead)
		return posts, nanos(exchanges*near) * m.inside.wire(bytes)
	}
	posts, _ := each(slices.Min(m.sizes)-1, m.n-slices.Min(m.sizes))
	_, wire := each(m.widest-1, 0)
	l := m.inside
	if m.widest < m.n {
		l = m.between
	}
	network := nanos(exchanges*m.widest*(m.n-m.widest)) * m.between.wire(bytes)
	return l.latency + max(posts+l.wire(bytes), 2*l.overhead+max(wire, network), m.shared(nanos(m.n)*(posts+wire)))
}

func (m *model) meshReduceCost(bytes int64) nanos {
	return m.meshCost(1, bytes) + m.everywhere(m.reduceTime(int64(m.n-1)*bytes))
}

func meshAllReduceCost(m *model, bytes int64) nanos {
	if m.call.sendsWhole(m.n) {
		return m.meshReduceCost(bytes)
	}
	k := m.call.shardedCount(m.n, 1)
	shard := bytes / int64(k*m.n)
	return nanos(k) * (m.meshReduceCost(shard) + m.meshCost(1, shard))
}

func meshReduceScatterCost(m *model, bytes int64) nanos {
	return m.segmented(m.n-1, bytes, m.meshReduceCost)
}

func meshAllGatherCost(m *model, bytes int64) nanos { return m.meshCost(1, bytes) }

func meshAllToAllCost(m *model, bytes int64) nanos {
	return m.segmented(m.n-1, bytes, func(bytes int64) nanos { return m.meshCost(1, bytes) })
}
