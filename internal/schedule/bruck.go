package schedule

// Bruck: in round k each rank sends to the one 2^k after it, so any number of
// ranks takes the fewest rounds.
//
//	AllGather(V)  log n rounds, m(n-1) bytes
//	AllToAll      log n rounds of mn/2 bytes, packed and unpacked
var bruck = methods{
	AllGather:  {build: bruckAllGather, cost: bruckAllGatherCost},
	AllGatherV: {build: bruckAllGather, cost: bruckAllGatherCost},
	AllToAll:   {build: bruckAllToAll, cost: bruckAllToAllCost},
}

func bruckAllGather(g group) {
	g.checked = true
	g.allGatherByBruck(g.dstBlocks(), g.src)
}

// allGatherByBruck keeps blocks where they belong, so a run that wraps round the
// end travels as two messages.
func (g group) allGatherByBruck(dst blocks, own Span) {
	endingAt := func(last, n int) []Span {
		if first := last + 1 - n; first < 0 {
			return []Span{dst.run(g.n+first, g.n), dst.run(0, last+1)}
		}
		return []Span{dst.run(last+1-n, last+1)}
	}
	g.copy(dst.at(g.me), own)
	for d := 1; d < g.n; d *= 2 {
		n := min(d, g.n-d)
		have := endingAt(g.me, n)
		if d == 1 {
			have[0] = own
		}
		for _, s := range have {
			g.send(g.ahead(d), s)
		}
		for _, s := range endingAt(g.ahead(-d), n) {
			g.recv(g.ahead(-d), s)
		}
		g.wait()
	}
}

// bruckAllToAll keeps in slot i a block that has i places to go in all, and moves
// it 2^k places for each bit k of i.
func bruckAllToAll(g group) {
	for at, n := range g.segments(2 * g.n) {
		dst, src := g.dstBlocks().slice(at, n), g.srcBlocks().slice(at, n)
		slots, out, in := g.reserve(g.n*n).cut(g.n, nil), g.reserve(g.n/2*n), g.reserve(g.n/2*n)
		for i := 1; i < g.n; i++ {
			g.copy(slots.at(i), src(g.ahead(i)))
		}
		for d := 1; d < g.n; d *= 2 {
			var runs []Span
			packed := 0
			for i := d; i < g.n; i += 2 * d {
				run := slots.run(i, min(i+d, g.n))
				g.copy(out.part(packed, run.Len), run)
				runs, packed = append(runs, run), packed+run.Len
			}
			g.wait()
			g.send(g.ahead(d), out.part(0, packed))
			g.recv(g.ahead(-d), in.part(0, packed))
			g.wait()
			packed = 0
			for _, run := range runs {
				g.copy(run, in.part(packed, run.Len))
				packed += run.Len
			}
		}
		g.copy(dst(g.me), src(g.me))
		for i := 1; i < g.n; i++ {
			g.copy(dst(g.ahead(-i)), slots.at(i))
		}
	}
}

func bruckAllGatherCost(m *model, bytes int64) (cost nanos) {
	for d := 1; d < m.n; d *= 2 {
		n, t := min(d, m.n-d), m.shift(d)
		cost += m.round(t, int64(n)*bytes, plain)
		if n > 1 {
			cost += m.slowest(t).overhead // the run that wraps
		}
	}
	return cost
}

func bruckAllToAllCost(m *model, bytes int64) nanos {
	return m.check() + m.segmented(2*m.n, bytes, func(bytes int64) nanos {
		cost := m.everywhere(m.copyTime(2 * int64(m.n) * bytes))
		for d := 1; d < m.n; d *= 2 {
			packed := int64(m.n/(2*d)*d+max(0, m.n%(2*d)-d)) * bytes
			cost += m.round(m.shift(d), packed, plain) + m.everywhere(m.copyTime(2*packed))
		}
		return cost
	})
}
