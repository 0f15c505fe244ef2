package schedule

// Linear: the root deals with every other rank directly, all at once.
//
//	Broadcast, Gather, Scatter and their V forms  one round, m(n-1) bytes at the root
var linear = methods{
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
