package schedule

import "slices"

// traffic sums up a round in which no rank sends or receives more than one message.
type traffic struct {
	ways            int // transfers that a rank begins
	inside, between int // messages in all
	busiest         int // the most messages that leave or enter one host
}

const (
	oneWay   = 1
	bothWays = 2
)

// traffic counts a message between each rank and its peer, unless that is itself.
func (m *model) traffic(ways int, peer func(rank int) int) traffic {
	t := traffic{ways: ways}
	ends := make([]int, 2*len(m.sizes))
	for rank, host := range m.hosts {
		switch p := peer(rank); {
		case p == rank:
		case m.hosts[p] == host:
			t.inside++
		default:
			t.between++
			ends[2*host]++
			ends[2*m.hosts[p]+1]++
		}
	}
	t.busiest = slices.Max(ends)
	return t
}

// shift is the round in which each rank sends to the one d after it.
func (m *model) shift(d int) traffic {
	return m.traffic(bothWays, func(r int) int { return (r + d) % m.n })
}

// butterfly is the round in which the leaves at distance d exchange.
func (m *model) butterfly(d int) traffic {
	f := fold(m.n, m.root)
	return m.traffic(bothWays, func(r int) int {
		if !f.holds(r) {
			return r
		}
		return f.holder(f.leaf(r) ^ d)
	})
}

// foldCost is the time for a message within each pair of a folding.
func (m *model) foldCost(bytes int64, t transfer) nanos {
	f := fold(m.n, m.root)
	return m.round(m.traffic(oneWay, func(r int) int {
		if f.holds(r) {
			return r
		}
		return r ^ 1
	}), bytes, t)
}

func (m *model) slowest(t traffic) link {
	if t.between > 0 {
		return m.between
	}
	return m.inside
}

// round is the time of one round of messages that are so many bytes long.
func (m *model) round(t traffic, bytes int64, kind transfer) nanos {
	return m.series(1, t, bytes, kind)
}

// series is the time of n like rounds. Ranks fall out of step after the first, so
// that the wait for a shared resource hides the rest of a round.
func (m *model) series(n int, t traffic, bytes int64, kind transfer) nanos {
	if n == 0 || t.inside+t.between == 0 {
		return 0
	}
	l, work := m.slowest(t), kind.work(bytes)
	posts := nanos(t.ways) * l.overhead
	alone := posts + l.wire(bytes) + work + l.latency
	network := nanos(t.busiest*m.sharing) * m.between.wire(bytes)
	cores := m.shared(nanos(t.inside)*(2*m.inside.overhead+m.inside.wire(bytes)+work) + nanos(t.between)*(2*m.between.overhead+work))
	first := max(alone, posts+network+work+l.latency, cores+l.latency)
	return first + nanos(n-1)*max(alone, network, cores)
}

// check is what the agreement check adds to an algorithm that does not make it in
// passing: the time to begin it, since it runs beside the algorithm.
func (m *model) check() nanos {
	if m.phase {
		return 0
	}
	return m.everywhere(2 * m.inside.overhead)
}

// checkBeyondTwo is check for an algorithm that begins with an exchange, which
// between two ranks is the check.
func (m *model) checkBeyondTwo() nanos {
	if m.n == 2 {
		return 0
	}
	return m.check()
}
