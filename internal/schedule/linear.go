package schedule

// Linear: the root deals with every other rank directly, all at once.
//
//	Broadcast, Gather, Scatter and their V forms  one round, m(n-1) bytes at the root
//	AllReduce if m is small, Barrier            two such rounds, with rank 0 as the root
var linear = methods{
	Barrier:   {build: linearAllReduce, cost: linearAllReduceCost},
	AllReduce: {build: linearAllReduce, cost: linearAllReduceCost, can: small},
	Broadcast: {build: linearBroadcast, cost: linearCost},
	Gather:    {build: linearGather, cost: linearCost},
	Scatter:   {build: linearScatter, cost: linearCost},
	GatherV:   {build: linearGather, cost: onlyChoice},
	ScatterV:  {build: linearScatter, cost: onlyChoice},
}

func linearBroadcast(g group) {
	if g.me != g.Root {
		g.recv(g.Root, g.dst)
		return
	}
	for d := 1; d < g.n; d++ {
		g.send(g.ahead(d), g.dst)
	}
}

// small is the can function of a method in which one rank holds the values of all.
func small(c *Call, m *Machine) bool { return c.sendsWhole(len(m.Hosts)) }

// linearAllReduce follows the canonical tree. It takes the fewest messages and wakes each
// rank once, which is what counts when ranks take turns on a core.
func linearAllReduce(g group) {
	if g.me != 0 {
		g.send(0, g.src)
		if g.InPlace {
			g.wait()
		}
		g.recv(0, g.dst)
		return
	}
	values := []Span{g.src}
	for member := 1; member < g.n; member++ {
		values = append(values, g.reserve(g.src.Len))
		g.recv(member, values[member])
	}
	g.wait()
	g.combineAll(g.dst, values)
	g.wait()
	for member := 1; member < g.n; member++ {
		g.send(member, g.dst)
	}
}

func linearGather(g group) {
	if g.me != g.Root {
		g.send(g.Root, g.src)
		return
	}
	dst := g.dstBlocks()
	for d := 1; d < g.n; d++ {
		g.recv(g.ahead(d), dst.at(g.ahead(d)))
	}
	g.copy(dst.at(g.me), g.src)
}

func linearScatter(g group) {
	if g.me != g.Root {
		g.recv(g.Root, g.dst)
		return
	}
	src := g.srcBlocks()
	for d := 1; d < g.n; d++ {
		g.send(g.ahead(d), src.at(g.ahead(d)))
	}
	if !g.InPlace {
		g.copy(g.dst, src.at(g.me))
	}
}

// maxStar is the most ranks for which a reduction through rank 0 is chosen. That rank
// keeps a connection to every other, which a large job should not need for a barrier.
const maxStar = 16

func linearAllReduceCost(m *model, bytes int64) nanos {
	if m.n > maxStar {
		return never
	}
	return 2*linearCost(m, bytes) - m.check() + m.reduceTime(int64(m.n-1)*bytes)
}

func linearCost(m *model, bytes int64) nanos {
	near := nanos(m.sizes[m.hosts[m.root]] - 1)
	far := nanos(m.n-1) - near
	cost := near*m.inside.overhead + far*m.between.overhead
	arrival := func(n nanos, l link) nanos {
		if n == 0 {
			return 0
		}
		return max(cost+l.wire(bytes), l.overhead+n*l.wire(bytes)) + l.latency
	}
	return m.check() + max(arrival(near, m.inside), arrival(far, m.between))
}
