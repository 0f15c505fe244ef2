package schedule

import "slices"

// halvingCost is the time to halve bytes, or to double them.
func (m *model) halvingCost(bytes int64, t transfer) nanos {
	cost := m.foldCost(bytes, t)
	for d := 1; 2*d <= m.n; d *= 2 {
		cost += m.round(m.butterfly(d), bytes/int64(2*d), t)
	}
	return cost
}

func halvingAllReduceCost(m *model, bytes int64) nanos {
	return m.checkBeyondTwo() + m.halvingCost(bytes, reducing) + m.halvingCost(bytes, plain)
}

func halvingReduceScatterCost(m *model, bytes int64) nanos {
	f := fold(m.n, 0)
	delivery := m.traffic(bothWays, func(r int) int { return f.holder(f.reverse(f.leaf(r))) })
	return m.checkBeyondTwo() + m.segmented(halvingCopies(m.n), bytes, func(block int64) nanos {
		cost := m.halvingCost(int64(m.n)*block, reducing) + m.round(delivery, block, plain)
		if block < bytes {
			cost += m.everywhere(m.copyTime(int64(m.n) * block))
		}
		return cost
	})
}

// paths holds the longest path so far to each rank. In the forms that have a root, many ranks
// are idle in some rounds, so a sum of whole rounds would be far too much.
type paths []nanos

// extend adds a round in which each rank sends to its peer, unless that is itself.
// The fractions are fitted to the simulation in the tests.
func (p paths) extend(m *model, bytes int64, kind transfer, peer func(rank int) int) {
	t, before := m.traffic(oneWay, peer), slices.Clone(p)
	for from := range m.n {
		to := peer(from)
		if to == from {
			continue
		}
		l := m.link(from, to)
		sent := max(before[from], before[to]-l.latency/2) + m.occupancy(t, from, to, bytes, kind)
		if peer(to) == from {
			sent += l.overhead * 3 / 2
		}
		p[from], p[to] = max(p[from], sent), max(p[to], sent+l.latency)
	}
}

func halvingReduceCost(m *model, bytes int64) nanos {
	return m.checkBeyondTwo() + m.segmented(1, bytes, func(bytes int64) nanos {
		f, p := fold(m.n, m.root), make(paths, m.n)
		p.extend(m, bytes, reducing, f.within(false))
		for d := 1; d < f.leaves; d *= 2 {
			p.extend(m, bytes/int64(2*d), reducing, f.across(d, func(int) bool { return true }))
		}
		for d := f.leaves / 2; d > 0; d /= 2 {
			p.extend(m, bytes/int64(2*d), plain, f.across(d, func(leaf int) bool { return f.onPath(leaf^d, d) }))
		}
		return slices.Max(p)
	})
}

func halvingBroadcastCost(m *model, bytes int64) nanos {
	f, p := fold(m.n, m.root), make(paths, m.n)
	for d := 1; d < f.leaves; d *= 2 {
		p.extend(m, bytes/int64(2*d), plain, f.across(d, func(leaf int) bool { return f.onPath(leaf, d) }))
	}
	for d := f.leaves / 2; d > 0; d /= 2 {
		p.extend(m, bytes/int64(2*d), plain, f.across(d, func(leaf int) bool { return !f.onPath(leaf^d, d) }))
	}
	p.extend(m, bytes, plain, f.within(true))
	return m.check() + slices.Max(p)
}
