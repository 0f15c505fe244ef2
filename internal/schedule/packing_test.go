package schedule

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func graphOf(n int, width func(i, j int) int) graph {
	g := make(graph, n)
	for i := range g {
		g[i] = make([]int, n)
		for j := range i {
			g[i][j] = width(j, i)
			g[j][i] = g[i][j]
		}
	}
	return g
}

// dgx1 returns the NVLinks of a DGX-1 with V100s.
func dgx1() graph {
	widths := map[[2]int]int{
		{0, 3}: 2, {0, 4}: 2, {1, 2}: 2, {1, 5}: 2, {2, 3}: 2, {4, 7}: 2, {5, 6}: 2, {6, 7}: 2,
		{0, 1}: 1, {0, 2}: 1, {1, 3}: 1, {2, 6}: 1, {3, 7}: 1, {4, 5}: 1, {4, 6}: 1, {5, 7}: 1,
	}
	return graphOf(8, func(i, j int) int { return widths[[2]int{i, j}] })
}

func requireDisjoint(t *testing.T, links graph, forest []tree) {
	t.Helper()
	free := links.clone()
	for _, tree := range forest {
		for child, parent := range tree {
			if parent >= 0 {
				free[parent][child]--
				require.GreaterOrEqual(t, free[parent][child], 0, "link %d-%d of %v", parent, child, links)
			}
		}
	}
}

func TestTreesOfDGX1(t *testing.T) {
	for want, gpus := range map[int][]int{6: {0, 1, 2, 3, 4, 5, 6, 7}, 4: {0, 1, 2, 3}, 2: {0, 1, 2}, 1: {0, 1, 4}, 0: {0, 5}} {
		links := graphOf(len(gpus), func(i, j int) int { return dgx1()[gpus[i]][gpus[j]] })
		forest := packTrees(links, 0)
		assert.Len(t, forest, want)
		requireDisjoint(t, links, forest)
	}
}

func TestTreesOverAnyGraph(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		n := 2 + random.IntN(9)
		m, root := machine(n, oneHost), random.IntN(n)
		m.Graph = graphOf(n, func(int, int) int { return max(0, random.IntN(5)-1) })
		requireDisjoint(t, m.Graph, packTrees(m.Graph, root))
		for _, k := range []Kind{Broadcast, AllReduce} {
			verify(t, Trees, Call{Kind: k, Count: random.IntN(1 << random.IntN(20)), ElemSize: 4, Root: root}, m, random)
		}
	}
}

func TestTreesAreChosenOnlyOverAGraph(t *testing.T) {
	for _, k := range []Kind{Broadcast, AllReduce} {
		c, m := &Call{Kind: k, Count: 1 << 24, ElemSize: 4}, machine(8, oneHost)
		assert.NotEqual(t, Trees, Choose(c, m, Auto))
		m.Graph = dgx1()
		assert.Equal(t, Trees, Choose(c, m, Auto))
	}
}
