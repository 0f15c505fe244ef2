package membership

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
)

// A network runs a whole job's machines. Each link keeps its order, and a seed decides
// which link delivers next and when the planned actions happen.
type network struct {
	random  *rand.Rand
	nodes   []*node
	links   map[[2]int]*link // by sender and receiver
	ordered []*link
	planned []func()
	timers  []func() // they expire only when nothing else is left to happen
}

type node struct {
	*Machine
	group   *Group
	crashed bool
	side    int // nodes on different sides cannot reach each other
	broken  bool
	shrink  *ShrinkEnded
}

type link struct {
	ended bool
	queue []func()
}

func newNetwork(seed uint64) *network {
	w := &network{random: rand.New(rand.NewPCG(seed, 0)), links: map[[2]int]*link{}}
	size := 2 + w.random.IntN(13)
	for self := range size {
		w.nodes = append(w.nodes, &node{Machine: New(self, nameRanks)})
	}
	for self, n := range w.nodes {
		w.input(self, func() { n.group = n.Start(size) })
	}
	return w
}

// input gives a machine an input, unless it has crashed, and carries out its outputs.
func (w *network) input(self int, give func()) {
	n := w.nodes[self]
	if n.crashed {
		return
	}
	give()
	for output := n.Next(); output != nil; output = n.Next() {
		switch o := output.(type) {
		case Send:
			w.send(self, o.To, o.Notice)
		case Broadcast:
			for to := range w.nodes {
				w.send(self, to, o.Notice)
			}
		case Connect:
			w.connect(self, o.Member)
		case WatchExit:
			if w.nodes[o.Member].crashed {
				w.plan(self, func() { n.Exited(o.Member) })
			}
		case SetTimer:
			w.timers = append(w.timers, func() { w.input(self, func() { n.Expired(o.Timer) }) })
		case Broken:
			n.broken = n.broken || o.Group == n.group
		case ShrinkEnded:
			n.shrink = &o
		}
	}
}

func (w *network) plan(self int, give func()) {
	w.planned = append(w.planned, func() { w.input(self, give) })
}

func (w *network) send(from, to int, notice Notice) {
	if l := w.links[[2]int{from, to}]; l != nil && !l.ended {
		parsed, _ := Parse(notice.Marshal())
		l.queue = append(l.queue, func() { w.input(to, func() { w.nodes[to].Receive(from, parsed) }) })
	}
}

func (w *network) connect(from, to int) {
	if from == to || w.links[[2]int{from, to}] != nil {
		return
	}
	for _, ends := range [][2]int{{from, to}, {to, from}} {
		w.links[ends] = new(link)
		w.ordered = append(w.ordered, w.links[ends])
	}
	if w.nodes[to].crashed || w.nodes[to].side != w.nodes[from].side {
		w.end(from, to, noAnswer)
	}
}

// end ends the links between two nodes, after what is on its way.
func (w *network) end(a, b int, end End) {
	for _, ends := range [][2]int{{a, b}, {b, a}} {
		if l := w.links[ends]; l != nil && !l.ended {
			l.ended = true
			l.queue = append(l.queue, func() { w.input(ends[1], func() { w.nodes[ends[1]].Ended(ends[0], end) }) })
		}
	}
}

func (w *network) crash(victim int) {
	w.nodes[victim].crashed = true
	for other := range w.nodes {
		w.end(victim, other, crash)
	}
}

func (w *network) partition() {
	for _, n := range w.nodes {
		n.side = w.random.IntN(2)
	}
	for a := range w.nodes {
		for b := range a {
			if w.nodes[a].side != w.nodes[b].side {
				w.end(a, b, silence)
			}
		}
	}
}

func (w *network) run() {
	for {
		busy := slices.DeleteFunc(slices.Clone(w.ordered), func(l *link) bool { return len(l.queue) == 0 })
		queue, i := &w.timers, 0
		switch {
		case len(w.planned) > 0 && (len(busy) == 0 || w.random.IntN(8) == 0):
			queue, i = &w.planned, w.random.IntN(len(w.planned))
		case len(busy) > 0:
			queue = &busy[w.random.IntN(len(busy))].queue
		case len(w.timers) == 0:
			return
		}
		step := (*queue)[i]
		*queue = slices.Delete(*queue, i, i+1)
		step()
	}
}

// planCrashes plans the crash of at least one node and not of all, and returns the others.
func (w *network) planCrashes() (survivors []int) {
	order := w.random.Perm(len(w.nodes))
	crashes := 1 + w.random.IntN(len(order)-1)
	for _, victim := range order[:crashes] {
		w.planned = append(w.planned, func() { w.crash(victim) })
	}
	return order[crashes:]
}

func (w *network) planShrinks() {
	for self, n := range w.nodes {
		w.plan(self, n.group.Shrink)
	}
}

func search(t *testing.T, scenario func(w *network, seed string)) {
	t.Helper()
	for seed := range uint64(300) {
		scenario(newNetwork(seed), fmt.Sprint("seed ", seed))
	}
}

func TestEverySurvivorLearnsOfAFailureAndOfABreak(t *testing.T) {
	search(t, func(w *network, seed string) {
		survivors := w.planCrashes()
		first := w.nodes[survivors[0]]
		w.plan(survivors[0], func() { first.group.Break(Cause{survivors[0], errWhy}) })
		w.run()
		for _, self := range survivors {
			n := w.nodes[self]
			require.True(t, n.broken, seed)
			require.NotEmpty(t, n.group.FailedRanks(), seed)
			for _, rank := range n.group.FailedRanks() {
				require.NotContains(t, survivors, rank, seed)
			}
		}
	})
}

func TestAllSurvivorsShrinkToOneGroup(t *testing.T) {
	search(t, func(w *network, seed string) {
		survivors := w.planCrashes()
		w.planShrinks()
		w.run()
		for _, self := range survivors {
			got, want := w.nodes[self].shrink, w.nodes[survivors[0]].shrink
			require.NotNil(t, got, seed)
			require.NoError(t, got.Err, seed)
			require.Subset(t, got.Result.Members, survivors, seed)
			require.Equal(t, want.Result.Members, got.Result.Members, seed)
			require.Equal(t, want.Result.Context, got.Result.Context, seed)
		}
	})
}

func TestPartitionNeverGivesTwoGroups(t *testing.T) {
	succeeded, failed := 0, 0
	search(t, func(w *network, seed string) {
		w.planned = append(w.planned, w.partition)
		w.planShrinks()
		w.run()
		var agreed *Group
		for _, n := range w.nodes {
			require.NotNil(t, n.shrink, seed)
			if n.shrink.Err != nil {
				require.ErrorIs(t, n.shrink.Err, endpoint.ErrPeerFailed, seed)
				failed++
				continue
			}
			if agreed == nil {
				agreed = n.shrink.Result
			}
			require.Equal(t, agreed.Members, n.shrink.Result.Members, seed)
			require.Equal(t, agreed.Context, n.shrink.Result.Context, seed)
			succeeded++
		}
	})
	require.Positive(t, succeeded)
	require.Positive(t, failed)
}
