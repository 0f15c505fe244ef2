package schedule

import "slices"

// layered adds the agreement check to the cost of a hierarchical method, and rules the method
// out unless the machine has two levels.
func layered(cost func(m *model, bytes int64) nanos) func(*model, int64) nanos {
	return func(m *model, bytes int64) nanos {
		if m.widest == 1 || m.widest == m.n {
			return never
		}
		return m.check() + cost(m, bytes)
	}
}

// oneHost returns the model of a host with n ranks.
func (m *model) oneHost(n int) *model {
	host := *m
	host.place(make([]int, n))
	host.root, host.phase = 0, true
	return &host
}

// leaders returns the model of one rank from each host.
func (m *model) leaders() *model {
	hosts := make([]int, len(m.sizes))
	for i := range hosts {
		hosts[i] = i
	}
	leaders := *m
	leaders.place(hosts)
	leaders.root, leaders.phase, leaders.crowding = m.hosts[m.root], true, uncrowded
	return &leaders
}

func hierarchicalAllReduceCost(m *model, bytes int64) nanos {
	host, leaders, shards := m.oneHost(m.widest), m.leaders(), slices.Min(m.sizes)
	between := halvingAllReduceCost
	if bytes < long {
		between = doublingAllReduceCost
	} else if ringSuits(leaders.n, bytes) {
		between = ringAllReduceCost
	}
	if shards == 1 || bytes < minShardSize {
		return binomialAllReduceCost(host, bytes) + between(leaders, bytes)
	}
	shard := bytes / int64(shards)
	leaders.sharing = shards
	return host.pairwiseCost(shard, reducing) + between(leaders, shard) + host.meshCost(1, shard)
}

func hierarchicalBroadcastCost(m *model, bytes int64) nanos {
	cost := func(level *model) nanos {
		if halvingSuits(level.n, bytes) {
			return halvingBroadcastCost(level, bytes)
		}
		return binomialBroadcastCost(level, bytes)
	}
	// A small host that has to fold can take longer than a large one.
	return cost(m.leaders()) + max(cost(m.oneHost(m.widest)), cost(m.oneHost(slices.Min(m.sizes))))
}

func hierarchicalAllGatherCost(m *model, bytes int64) nanos {
	host, leaders, n := m.oneHost(m.widest), m.leaders(), int64(m.n)
	gather := func(bytes int64) nanos {
		perHost := bytes * int64(m.n-slices.Min(m.sizes)) / int64(leaders.n-1)
		return binomialBlocksCost(host, bytes) + bruckAllGatherCost(leaders, perHost) + binomialBroadcastCost(host, n*bytes)
	}
	if slices.IsSorted(m.hosts) {
		return gather(bytes)
	}
	return m.segmented(m.n, bytes, func(bytes int64) nanos { return gather(bytes) + m.everywhere(m.copyTime(n*bytes)) })
}

func hierarchicalReduceScatterCost(m *model, bytes int64) nanos {
	host, leaders, n := m.oneHost(m.widest), m.leaders(), int64(m.n)
	return m.segmented(m.n, bytes, func(block int64) nanos {
		cost := host.treeCost(n*block, 0, reducing) + leaders.pairwiseCost(int64(m.widest)*block, reducing) + binomialBlocksCost(host, block)
		if block < bytes || !slices.IsSorted(m.hosts) {
			cost += m.everywhere(m.copyTime(n * block))
		}
		return cost
	})
}
