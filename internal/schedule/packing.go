package schedule

import "slices"

const (
	maxTrees = 16
	// maxGraph bounds the time that packing takes, which grows as the fourth power
	// of the number of ranks.
	maxGraph = 64
)

// A graph gives the number of links from each rank to each other.
type graph [][]int

func (g graph) clone() graph {
	c := make(graph, len(g))
	for i := range g {
		c[i] = slices.Clone(g[i])
	}
	return c
}

// packTrees returns as many spanning trees from root as can share no link, up to
// maxTrees. It returns nil if the graph is absent, too large or not connected.
//
// By Edmonds' theorem, their number is the smallest cut between the root and
// another rank.
func packTrees(links graph, root int) (forest []tree) {
	if len(links) < 2 || len(links) > maxGraph {
		return nil
	}
	n := maxTrees
	for rank := range links {
		if rank != root {
			n = links.paths(root, rank, n)
		}
	}
	free := links.clone()
	for left := n - 1; left >= 0; left-- {
		forest = append(forest, free.takeTree(root, left))
	}
	return forest
}

// takeTree removes a spanning tree, grown breadth first, that leaves enough links for more
// further trees. Taking a link narrows only the cuts that separate its head from the root, so
// one count of paths tells whether it can be taken. A link that is needed once stays needed,
// so one pass is enough.
func (g graph) takeTree(root, more int) tree {
	t := make(tree, len(g))
	t[root] = -1
	reached := []int{root}
	for i := 0; i < len(reached); i++ {
		from := reached[i]
		for to := range g {
			if g[from][to] <= 0 || slices.Contains(reached, to) {
				continue
			}
			g[from][to]--
			if g.paths(root, to, more) < more {
				g[from][to]++
				continue
			}
			t[to], reached = from, append(reached, to)
		}
	}
	return t
}

// paths counts paths between two ranks that share no link, up to limit.
func (g graph) paths(from, to, limit int) int {
	free, seen := g.clone(), make([]bool, len(g))
	var augment func(at int) bool
	augment = func(at int) bool {
		if at == to {
			return true
		}
		seen[at] = true
		for next, width := range free[at] {
			if width > 0 && !seen[next] && augment(next) {
				free[at][next]--
				free[next][at]++
				return true
			}
		}
		return false
	}
	n := 0
	for ; n < limit && augment(from); n++ {
		clear(seen)
	}
	return n
}
