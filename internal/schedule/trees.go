package schedule

import "slices"

// Trees: t spanning trees that share no link each carry m/t bytes in k pieces, on a
// stream and a channel of their own. Without a usable Graph they are two binary
// trees, and the inner ranks of one are leaves of the other.
//
//	Broadcast  depth+k-1 rounds of m/tk bytes
//	AllReduce  twice that: up to rank 0, and down again
var trees = methods{
	Broadcast: {build: treesBroadcast, cost: treesBroadcastCost},
	AllReduce: {build: treesAllReduce, cost: treesAllReduceCost, can: unordered},
}

// A tree gives the parent of each rank, and -1 for the root.
type tree []int

func (t tree) children(rank int) (children []int) {
	for child, parent := range t {
		if parent == rank {
			children = append(children, child)
		}
	}
	return children
}

// depth returns the most links between the root and a rank in any of the trees.
func depth(forest []tree) (deepest int) {
	for _, t := range forest {
		for rank := range t {
			links := 0
			for ; t[rank] >= 0; rank = t[rank] {
				links++
			}
			deepest = max(deepest, links)
		}
	}
	return deepest
}

// binaryTrees returns a heap of the ranks after the root, and its mirror image.
func binaryTrees(n, root int) []tree {
	up, down := make(tree, n), make(tree, n)
	up[root], down[root] = -1, -1
	for i := 1; i < n; i++ {
		up[(root+i)%n] = (root + i/2) % n
		down[(root+n-i)%n] = (root + n - i/2) % n
	}
	if n == 2 {
		return []tree{up}
	}
	return []tree{up, down}
}

// eachTree writes a stream for each tree, given its shares of Dst and Src in pieces.
func (g group) eachTree(root int, write func(t tree, dst, src blocks)) {
	forest := packTrees(g.machine.Graph, root)
	if forest == nil {
		forest = binaryTrees(g.n, root)
	}
	k := g.treePieces(forest)
	for i, t := range forest {
		write(t, g.dst.share(i, len(forest)).cut(k, nil), g.src.share(i, len(forest)).cut(k, nil))
		g.endStream(uint8(i))
	}
}

// treePieces returns the number of pieces. They are short enough for a rank to buffer one from
// each of its children in every tree.
func (c *Call) treePieces(forest []tree) int {
	share := c.Count / len(forest)
	return max(c.pieces(share, depth(forest)-1), c.bufferedCount(share*mostChildren(forest)))
}

// mostChildren returns the most that a rank has, in all the trees together.
func mostChildren(forest []tree) int {
	children := make([]int, len(forest[0]))
	for _, parent := range slices.Concat(forest...) {
		if parent >= 0 {
			children[parent]++
		}
	}
	return slices.Max(children)
}

// pipeDown passes each piece to the children while the next arrives.
func (g group) pipeDown(t tree, data blocks) {
	parent, children := t[g.me], t.children(g.me)
	for i := range data.n + 1 {
		if i > 0 {
			for _, child := range children {
				g.send(child, data.at(i-1))
			}
		}
		if i < data.n && parent >= 0 {
			g.recv(parent, data.at(i))
		}
		g.wait()
	}
}

// pipeUp reduces towards the root. Each child is one piece behind the child before
// it, so that all can send at once.
func (g group) pipeUp(t tree, dst, src blocks) {
	parent, children := t[g.me], t.children(g.me)
	for round := range dst.n + len(children) {
		partial := src
		for j, child := range children {
			if i := round - j; 0 <= i && i < dst.n {
				g.reduce(child, dst.at(i), partial.at(i))
			}
			partial = dst
		}
		if i := round - len(children); i >= 0 && parent >= 0 {
			g.send(parent, partial.at(i))
		}
		g.wait()
	}
}

func treesBroadcast(g group) {
	g.eachTree(g.Root, func(t tree, dst, _ blocks) { g.pipeDown(t, dst) })
}

func treesAllReduce(g group) {
	g.eachTree(0, func(t tree, dst, src blocks) {
		g.pipeUp(t, dst, src)
		g.pipeDown(t, dst)
	})
}

// pipeCost is the time for bytes to pass along the trees in one direction.
func (m *model) pipeCost(bytes int64, t transfer) nanos {
	k := m.call.treePieces(m.forest)
	piece := bytes / int64(k*len(m.forest))
	posts := 2 * nanos(len(m.forest)) * m.inside.overhead
	round := max(posts, 3*m.inside.overhead+m.inside.latency+m.inside.wire(piece)+m.work(t, piece))
	return nanos(depth(m.forest)+k-1) * max(round, nanos(len(m.forest))*m.work(t, piece))
}

func treesBroadcastCost(m *model, bytes int64) nanos {
	if m.forest == nil {
		return never
	}
	return m.check() + m.pipeCost(bytes, plain)
}

func treesAllReduceCost(m *model, bytes int64) nanos {
	if m.forest == nil {
		return never
	}
	return m.check() + m.pipeCost(bytes, reducing) + m.pipeCost(bytes, plain)
}
