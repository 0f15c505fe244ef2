package schedule

// Parameter server: every rank owns a shard of each of k pieces. In one round it
// collects the others' values for one piece, reduces those of the piece before by
// the canonical tree, and hands out the result of the piece before that. Its
// reductions are all local steps, so they can run on a CPU while a device's links
// stay busy. On device memory they do, and results go out from the host, so that each
// rank's values cross PCIe once each way.
//
//	AllReduce  k+2 rounds, each up to 2(n-1) messages of m/kn bytes
var parameterServer = methods{
	AllReduce: {build: serverAllReduce, cost: serverCost},
}

// serverPieces returns the number of pieces. They are short enough for scratch to hold the
// values of two.
func (c *Call) serverPieces(n int) int {
	return max(c.pieces(c.Count/(4*n), 1), c.shardedCount(n, 2))
}

func serverAllReduce(g group) {
	g.checked = true
	k := g.serverPieces(g.n)
	shards := func(s Span, piece int) blocks { return s.share(piece, k).cut(g.n, nil) }
	longest := (g.n - 1) * shards(g.src, 0).at(g.me).Len
	rooms := [2]Span{g.reserve(longest), g.reserve(longest)}
	result := func(piece int) Span { return shards(g.dst, piece).at(g.me) }
	if g.OnDevice {
		results := [2]Span{g.reserve(result(0).Len), g.reserve(result(0).Len)}
		result = func(piece int) Span { return results[piece%2].part(0, shards(g.dst, piece).at(g.me).Len) }
	}
	var values []Span
	for i := range k + 2 {
		if 1 <= i && i <= k {
			g.combineAll(result(i-1), values)
			g.copy(shards(g.dst, i-1).at(g.me), result(i-1))
		}
		if i < k {
			values = g.collect(rooms[i%2], shards(g.src, i).at)
		}
		if i >= 2 {
			g.exchange(shards(g.dst, i-2).at, always(result(i-2)))
		}
		g.wait()
	}
}

func serverCost(m *model, bytes int64) nanos {
	// Inside a host the cores that reduce also do the copying, so nothing overlaps
	// and staging the values is pure loss.
	if len(m.sizes) == 1 {
		return never
	}
	k := m.call.serverPieces(m.n)
	shard := bytes / int64(k*m.n)
	one, two := m.meshCost(1, shard), m.meshCost(2, shard)
	work := m.everywhere(m.reduceTime(int64(m.n-1) * shard))
	if k == 1 {
		return 2*one + work
	}
	if m.crowded() {
		return 4*one + nanos(k-2)*two + nanos(k)*work
	}
	return 2*one + 2*max(one, work) + nanos(k-2)*max(two, work)
}
