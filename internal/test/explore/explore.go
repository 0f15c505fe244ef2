package explore

import (
	"fmt"
	"slices"
	"strings"
)

// A Model is a system with states of type S. States with equal keys behave alike.
type Model[S any, K comparable] struct {
	Start S
	Key   func(S) K
	Moves func(S) []Move[S]
	// Unsafe says what is wrong with a state, or returns nil.
	Unsafe func(S) error
	// Unsettled says what is still to be done in a state, or returns nil.
	Unsettled func(S) error
}

// A Move leads from one state to another.
type Move[S any] struct {
	Name string
	To   S
	// Optional marks what may never happen, such as a user's call or a failure.
	// The system must settle without it.
	Optional bool
}

// A Counterexample is a shortest way to a state that breaks a rule.
type Counterexample struct {
	Problem error
	Trace   []string
}

func (c *Counterexample) Error() string {
	return fmt.Sprintf("%v, after\n\t%s", c.Problem, strings.Join(c.Trace, "\n\t"))
}

// A node is a state that the search has reached.
type node struct {
	parent    int
	move      string  // from the parent
	sources   []int32 // nodes that lead here by a move that is not optional
	unsettled error
}

type graph []node

// Search returns how many states it visited, and a [*Counterexample] or nil.
func (m Model[S, K]) Search() (states int, err error) {
	g := graph{{}}
	numbers := map[K]int{m.Key(m.Start): 0}
	for at, queue := 0, []S{m.Start}; len(queue) > 0; at, queue = at+1, queue[1:] {
		s := queue[0]
		if err := m.Unsafe(s); err != nil {
			return len(g), g.counterexample(at, err)
		}
		g[at].unsettled = m.Unsettled(s)
		for _, move := range m.Moves(s) {
			key := m.Key(move.To)
			to, seen := numbers[key]
			if !seen {
				to = len(g)
				numbers[key], g, queue = to, append(g, node{parent: at, move: move.Name}), append(queue, move.To)
			}
			if !move.Optional {
				g[to].sources = append(g[to].sources, int32(at))
			}
		}
	}
	if at := g.firstStuck(); at >= 0 {
		return len(g), g.counterexample(at, fmt.Errorf("stuck for good: %w", g[at].unsettled))
	}
	return len(g), nil
}

// firstStuck returns the first node from which no settled one is reached, or -1.
func (g graph) firstStuck() int {
	settles := make([]bool, len(g))
	var todo []int32
	for at, n := range g {
		if n.unsettled == nil {
			settles[at], todo = true, append(todo, int32(at))
		}
	}
	for ; len(todo) > 0; todo = todo[1:] {
		for _, from := range g[todo[0]].sources {
			if !settles[from] {
				settles[from], todo = true, append(todo, from)
			}
		}
	}
	return slices.Index(settles, false)
}

func (g graph) counterexample(at int, problem error) error {
	c := &Counterexample{Problem: problem}
	for ; at != 0; at = g[at].parent {
		c.Trace = append(c.Trace, g[at].move)
	}
	slices.Reverse(c.Trace)
	return c
}
