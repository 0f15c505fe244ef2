package schedule

import "slices"

// Hierarchical: inside hosts, then between them, then inside again, so that data
// crosses between hosts once for a whole host. Hosts may differ in size. With h
// hosts, the largest of g ranks:
//
//	AllReduce, Barrier  2 log g + log h rounds if m is small; otherwise as many ranks
//	                    of each host as the smallest has take a shard each, and a host
//	                    sends 2m(h-1)/h bytes
//	Broadcast           a Broadcast among h ranks, then one among g
//	AllGather           2 log g + log h rounds; a host receives m(n-g) bytes
//	ReduceScatter       2 log g + h-1 rounds; a host sends m(n-g) bytes
var hierarchical = methods{
	Barrier:       {build: hierarchicalAllReduce, cost: layered(hierarchicalAllReduceCost)},
	AllReduce:     inSegments(method{build: hierarchicalAllReduce, cost: layered(hierarchicalAllReduceCost), can: unordered}, uncut),
	Broadcast:     {build: hierarchicalBroadcast, cost: layered(hierarchicalBroadcastCost)},
	AllGather:     {build: hierarchicalAllGather, cost: layered(hierarchicalAllGatherCost)},
	ReduceScatter: {build: hierarchicalReduceScatter, cost: layered(hierarchicalReduceScatterCost), can: unordered},
}

// Lengths in bytes from which saving bytes matters more than saving rounds.
const (
	minShardSize = 16 << 10 // inside a host, for AllReduce
	long         = 64 << 10 // in any other phase
)

func (c *Call) isLong(count int) bool { return count >= c.elements(long) }

// ringSuits reports whether a long AllReduce among n ranks should go round a ring,
// which has more rounds than halving but does not fold.
func ringSuits(n int, bytes int64) bool { return n&(n-1) != 0 && bytes >= int64(n)*long/2 }

// halvingSuits reports whether a Broadcast among n ranks should halve rather than
// go down a binomial tree. Among a few ranks, folding takes most of the gain.
func halvingSuits(n int, bytes int64) bool {
	if n < 8 && n != 4 {
		return n > 4 && bytes >= 4*long
	}
	return bytes >= long
}

// hosts lists the ranks of each host.
type hosts [][]int

func (m *Machine) byHost() hosts {
	all := make(hosts, slices.Max(m.Hosts)+1)
	for rank, host := range m.Hosts {
		all[host] = append(all[host], rank)
	}
	return all
}

// sizes returns n for each rank of a host, by host.
func (h hosts) sizes(n int) []int {
	sizes := make([]int, len(h))
	for i, ranks := range h {
		sizes[i] = n * len(ranks)
	}
	return sizes
}

// column returns the ith rank of each host.
func (h hosts) column(i int) []int {
	ranks := make([]int, len(h))
	for host := range h {
		ranks[host] = h[host][i]
	}
	return ranks
}

// among returns the group of some ranks, which include this one.
func (b *builder) among(ranks []int) group {
	return group{b, ranks, slices.Index(ranks, b.Rank), len(ranks)}
}

// levels returns the hosts and the group of this rank's.
func (g group) levels() (hosts, group) {
	all := g.machine.byHost()
	return all, g.among(all[g.machine.Hosts[g.Rank]])
}

func hierarchicalAllReduce(g group) {
	all, local := g.levels()
	shards := 1
	if g.dst.Len >= g.elements(minShardSize) {
		shards = slices.Min(all.sizes(1))
	}
	dst, src, tree := g.dst.cut(shards, nil), g.src.cut(shards, nil), local.binomialNode(0)
	mine := min(local.me, shards-1) // matters only to a rank that has a shard
	out, in := dst.at(mine), src.at(mine)
	if shards == 1 {
		local.reduceUp(tree, out, in)
	} else {
		local.reduceToOwners(out, src)
	}
	if local.n > 1 {
		in = out
	}

	if local.me < shards && len(all) > 1 {
		switch column := g.among(all.column(local.me)); {
		case !g.isLong(g.dst.Len):
			column.allReduceByDoubling(out, in)
		case ringSuits(column.n, int64(g.Count)*int64(g.ElemSize)):
			column.allReduceByRing(out, in)
		default:
			column.allReduceByHalving(out, in)
		}
	}

	if shards == 1 {
		local.broadcastDown(tree, g.dst)
		return
	}
	for d := 1; d < local.n; d++ {
		if local.me < shards {
			local.send(local.ahead(d), out)
		}
		if owner := local.ahead(-d); owner < shards {
			local.recv(owner, dst.at(owner))
		}
	}
}

func hierarchicalBroadcast(g group) {
	all, local := g.levels()
	leaders := all.column(0)
	leaders[g.machine.Hosts[g.Root]] = g.Root
	broadcast := func(g group, rootRank int) {
		if root := slices.Index(g.ranks, rootRank); halvingSuits(g.n, int64(g.Count)*int64(g.ElemSize)) {
			g.broadcastByHalving(root, g.dst)
		} else {
			g.broadcastDown(g.binomialNode(root), g.dst)
		}
	}
	leader := leaders[g.machine.Hosts[g.Rank]]
	if g.Rank == leader {
		broadcast(g.among(leaders), g.Root)
	}
	broadcast(local, leader)
}

// subtreeBlocks returns the blocks, of those of a whole group, that belong to the members
// that t heads.
func (t node) subtreeBlocks(all blocks) blocks { return all.run(t.from, t.to).cut(t.to-t.from, nil) }

// hierarchicalAllGather needs the blocks in order of host. Where that is not the
// order of rank, it works in scratch and sorts them afterwards.
func hierarchicalAllGather(g group) {
	all, local := g.levels()
	tree, dst := local.binomialNode(0), g.dstBlocks()
	gather := func(whole, own Span) {
		byHost := whole.cut(len(all), all.sizes(own.Len))
		ours := byHost.at(g.machine.Hosts[g.Rank])
		local.gatherUp(tree, tree.subtreeBlocks(ours.cut(local.n, nil)), own)
		if local.me == 0 {
			g.among(all.column(0)).allGatherByBruck(byHost, ours)
		}
		local.broadcastDown(tree, whole)
	}
	if slices.IsSorted(g.machine.Hosts) {
		gather(g.dst, g.src)
		return
	}
	for at, n := range g.segments(g.n) {
		stage := g.reserve(g.n * n)
		gather(stage, g.src.part(at, n))
		for i, rank := range slices.Concat(all...) {
			g.copy(dst.at(rank).part(at, n), stage.share(i, g.n))
		}
	}
}

func hierarchicalReduceScatter(g group) {
	all, local := g.levels()
	tree, src := local.binomialNode(0), g.srcBlocks()
	for at, n := range g.segments(g.n) {
		out, stage, in := g.dst.part(at, n), g.reserve(g.n*n), g.src
		if n < g.Count || !slices.IsSorted(g.machine.Hosts) {
			for i, rank := range slices.Concat(all...) {
				g.copy(stage.share(i, g.n), src.at(rank).part(at, n))
			}
			g.wait()
			in = stage
		}
		local.reduceUp(tree, stage, in)
		if local.n > 1 {
			in = stage
		}
		sizes := all.sizes(n)
		ours := stage.cut(len(all), sizes).at(g.machine.Hosts[g.Rank])
		if local.me == 0 {
			g.among(all.column(0)).reduceToOwners(ours, in.cut(len(all), sizes))
			g.copy(out, ours.part(0, n))
		}
		local.scatterDown(tree, tree.subtreeBlocks(ours.cut(local.n, nil)), out)
	}
}
