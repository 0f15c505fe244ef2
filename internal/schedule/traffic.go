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
	return m.staggered(m.traffic(bothWays, func(r int) int { return (r + d) % m.n }))
}

// staggered corrects a shift that is so short that the ranks which send to another
// host are not those which receive from one.
func (m *model) staggered(t traffic) traffic {
	if t.between > 0 && 2*t.busiest <= slices.Min(m.sizes) {
		t.ways = oneWay
	}
	return t
}

// across gives the peer of each rank when the chosen leaves send a distance d.
func (f folding) across(d int, chosen func(leaf int) bool) func(rank int) int {
	return func(r int) int {
		if !f.holds(r) || !chosen(f.leaf(r)) {
			return r
		}
		return f.holder(f.leaf(r) ^ d)
	}
}

// butterfly is the round in which the leaves at distance d exchange.
func (m *model) butterfly(d int) traffic {
	return m.traffic(bothWays, fold(m.n, m.root).across(d, func(int) bool { return true }))
}

// within gives the peer of each rank when the holders of pairs send to their
// partners, or the other way round.
func (f folding) within(fromHolder bool) func(rank int) int {
	return func(r int) int {
		if f.paired(r) && f.holds(r) == fromHolder {
			return r ^ 1
		}
		return r
	}
}

// folds is the round with a message within each pair of a folding.
func (m *model) folds() traffic { return m.traffic(oneWay, fold(m.n, m.root).within(false)) }

func (m *model) foldCost(bytes int64, t transfer) nanos { return m.round(m.folds(), bytes, t) }

func (m *model) link(a, b int) link {
	if m.hosts[a] == m.hosts[b] {
		return m.inside
	}
	return m.between
}

func (m *model) slowest(t traffic) link {
	if t.between > 0 {
		return m.between
	}
	return m.inside
}

// queues returns how long a round occupies the busiest host's network, and crowded cores.
func (m *model) queues(t traffic, bytes int64, kind transfer) (network, cores nanos) {
	near := 2*m.inside.overhead + m.inside.wire(bytes) + m.work(kind, bytes)
	far := 2*m.between.overhead + m.work(kind, bytes)
	// While crowded cores move some ranks' messages, other ranks wait for their turn.
	moving, latency := m.shared(nanos(t.inside)*m.inside.wire(bytes)), m.slowest(t).latency
	hidden := min(max(0, moving-latency/4), latency*3/8)
	return nanos(t.busiest*m.sharing) * m.between.wire(bytes), m.shared(nanos(t.inside)*near+nanos(t.between)*far) - hidden
}

// occupancy is the time, latency apart, of one message of a round.
func (m *model) occupancy(t traffic, from, to int, bytes int64, kind transfer) nanos {
	l := m.link(from, to)
	wire, cores := m.queues(t, bytes, kind)
	if m.hosts[from] == m.hosts[to] {
		wire = l.wire(bytes)
	}
	// Messages leave a queue one by one, so the first go on while the last wait.
	wire -= min((wire-l.wire(bytes))/2, l.overhead+l.latency)
	return max(l.overhead+wire+m.work(kind, bytes), cores)
}

// round is the time of one round of messages that are so many bytes long.
func (m *model) round(t traffic, bytes int64, kind transfer) nanos {
	return m.series(1, t, bytes, kind)
}

// series is the time of n equal rounds. Queueing puts ranks out of step, so the queue's wait
// overlaps part of the first round and all of the others. The fractions are fitted to the
// simulation in the tests.
func (m *model) series(n int, t traffic, bytes int64, kind transfer) nanos {
	if n == 0 || t.inside+t.between == 0 {
		return 0
	}
	l, work := m.slowest(t), m.work(kind, bytes)
	posts := nanos(t.ways) * l.overhead
	singleRank := posts + l.wire(bytes) + work + l.latency
	network, cores := m.queues(t, bytes, kind)
	cores += l.latency
	queued := max(0, network-l.wire(bytes))
	first := max(singleRank+queued-min(queued, posts+l.latency)*3/8, cores)
	return first + nanos(n-1)*max(singleRank, cores, network)
}

// check is the cost of the agreement check for an algorithm whose first round does not serve
// as one. It is only the root's time to begin the check, which runs concurrently with the
// algorithm.
func (m *model) check() nanos {
	if m.phase {
		return 0
	}
	cost := m.link(m.root, (m.root+1)%m.n).overhead + m.link(m.root, (m.root+m.n-1)%m.n).overhead
	return max(cost, m.everywhere(2*m.inside.overhead))
}

// checkBeyondTwo is check for an algorithm that begins with an exchange, which
// between two ranks is the check.
func (m *model) checkBeyondTwo() nanos {
	if m.n == 2 {
		return 0
	}
	return m.check()
}
