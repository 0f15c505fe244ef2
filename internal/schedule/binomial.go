package schedule

// Binomial tree: the canonical tree, in which the root stands for every subtree
// that holds it. Subtrees are ranges of ranks, so blocks need no reordering.
//
//	Reduce, Broadcast   log n rounds, m log n bytes at the root
//	AllReduce, Barrier  a Reduce and a Broadcast: the fewest messages, 2(n-1)
//	Gather, Scatter     log n rounds, m(n-1) bytes at the root; all must fit in scratch
var binomial = methods{
	Barrier:   {build: binomialAllReduce, cost: binomialAllReduceCost},
	AllReduce: inSegments(method{build: binomialAllReduce, cost: binomialAllReduceCost}, uncut),
	Reduce:    {build: binomialReduce, cost: binomialReduceCost},
	Broadcast: {build: binomialBroadcast, cost: binomialBroadcastCost},
	Gather:    {build: binomialGather, cost: binomialBlocksCost, can: blocksFit},
	Scatter:   {build: binomialScatter, cost: binomialBlocksCost, can: blocksFit},
}

// blocksFit reports whether scratch can hold a block for each rank.
func blocksFit(c *Call, m *Machine) bool { return c.Count <= c.elements(maxScratch)/len(m.Hosts) }

// A branch is a member of a binomial tree, with the range of members in its subtree.
type branch struct{ member, from, to int }

// A node is a member's place in a binomial tree.
type node struct {
	branch
	parent   int      // -1 at the root
	children []branch // the smallest first
}

func (g group) binomialNode(root int) node {
	f := fold(g.n, root)
	if !f.holds(g.me) {
		return node{branch: branch{g.me, g.me, g.me + 1}, parent: g.me ^ 1}
	}
	t := node{branch: branch{g.me, 0, g.n}, parent: -1}
	if f.paired(g.me) {
		t.children = append(t.children, branch{g.me ^ 1, g.me ^ 1, (g.me ^ 1) + 1})
	}
	leaf := f.leaf(g.me)
	for d := 1; d < f.leaves; d *= 2 {
		if (leaf^f.leaf(root))&d != 0 {
			t.parent = f.holder(leaf ^ d)
			t.from, t.to = f.under(leaf, d)
			break
		}
		from, to := f.under(leaf^d, d)
		t.children = append(t.children, branch{f.holder(leaf ^ d), from, to})
	}
	return t
}

// reduceUp reduces towards the root, which must have a child. Members that have
// children write out.
func (g group) reduceUp(t node, out, in Span) {
	for _, child := range t.children {
		g.reduce(child.member, out, in)
		g.wait()
		in = out
	}
	if t.parent >= 0 {
		g.send(t.parent, in)
		g.wait()
	}
}

func (g group) broadcastDown(t node, data Span) {
	if t.parent >= 0 {
		g.recv(t.parent, data)
		g.wait()
	}
	for i := len(t.children) - 1; i >= 0; i-- {
		g.send(t.children[i].member, data)
		g.wait()
	}
}

// gatherUp collects blocks at the root. held has a block for each member that
// this one heads.
func (g group) gatherUp(t node, held blocks, own Span) {
	if len(t.children) > 0 || t.parent < 0 {
		g.copy(held.at(g.me-t.from), own)
		own = held.whole
	}
	for _, child := range t.children {
		g.recv(child.member, held.run(child.from-t.from, child.to-t.from))
	}
	g.wait()
	if t.parent >= 0 {
		g.send(t.parent, own)
		g.wait()
	}
}

// scatterDown is the reverse of gatherUp, but leaves the root's block in held.
func (g group) scatterDown(t node, held blocks, own Span) {
	if t.parent >= 0 {
		if len(t.children) == 0 {
			g.recv(t.parent, own)
			g.wait()
			return
		}
		g.recv(t.parent, held.whole)
		g.wait()
		g.copy(own, held.at(g.me-t.from))
	}
	for i := len(t.children) - 1; i >= 0; i-- {
		child := t.children[i]
		g.send(child.member, held.run(child.from-t.from, child.to-t.from))
	}
	g.wait()
}

// reserveBlocks sets aside a block of n elements for each member that t heads.
func (g group) reserveBlocks(t node, n int) blocks {
	return g.reserve((t.to-t.from)*n).cut(t.to-t.from, nil)
}

func binomialAllReduce(g group) {
	t := g.binomialNode(0)
	g.reduceUp(t, g.dst, g.src)
	g.broadcastDown(t, g.dst)
}

func binomialReduce(g group) {
	t := g.binomialNode(g.Root)
	for at, n := range g.segments(min(g.n-2, 1)) {
		g.reduceUp(t, g.resultOrScratch(at, n), g.src.part(at, n))
	}
}

// resultOrScratch returns a place to reduce into: part of Dst, which in a Reduce
// only the root has.
func (g group) resultOrScratch(at, n int) Span {
	if g.Kind == Reduce && g.Rank != g.Root {
		return g.reserve(n)
	}
	return g.dst.part(at, n)
}

func binomialBroadcast(g group) { g.broadcastDown(g.binomialNode(g.Root), g.dst) }

func binomialGather(g group) {
	t, held := g.binomialNode(g.Root), g.dstBlocks()
	if g.me != g.Root {
		held = g.reserveBlocks(t, g.Count)
	}
	g.gatherUp(t, held, g.src)
}

func binomialScatter(g group) {
	t, held := g.binomialNode(g.Root), g.srcBlocks()
	if g.me != g.Root {
		held = g.reserveBlocks(t, g.Count)
	} else if !g.InPlace {
		g.copy(g.dst, held.at(g.me))
	}
	g.scatterDown(t, held, g.dst)
}
