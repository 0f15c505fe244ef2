//go:build !race

package agree

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/explore"
	"github.com/tagwire/tagwire/internal/testenv"
)

// search visits every order of every event, with deaths and suspicions at any step.
// It is one goroutine, so the race detector would only slow it.
func search(size, faults int, f flaw) (states int, err error) {
	nodes, messages := map[node]int{}, map[Message]int{}
	return explore.Model[*system, string]{
		Start:     newSystem(size, faults, f),
		Unsafe:    (*system).unsafe,
		Unsettled: (*system).unsettled,
		Key: func(s *system) string {
			key := []rune{rune(s.faults)}
			for _, n := range s.ranks {
				key = append(key, number(nodes, n.essence()))
			}
			for i, l := range s.links {
				if l.written && s.ranks[i/size].running() {
					key = append(key, 'w')
				}
				if l.cut {
					key = append(key, 'c')
				}
				for _, m := range l.queue {
					key = append(key, number(messages, m))
				}
				key = append(key, '/')
			}
			return string(key)
		},
		Moves: func(s *system) (moves []explore.Move[*system]) {
			for _, e := range s.events() {
				next := &system{slices.Clone(s.ranks), slices.Clone(s.links), s.faults, s.flaw}
				next.apply(e)
				moves = append(moves, explore.Move[*system]{Name: e.String(), To: next, Optional: e.optional})
			}
			return moves
		},
	}.Search()
}

// essence forgets what no longer matters of a rank that has stopped.
func (n node) essence() node {
	if !n.running() {
		n.view, n.heard, n.doubt, n.round = "", "", false, round{}
		if n.outcome != Decided {
			n.accepted = Proposal{}
		}
	}
	return n
}

// number gives each value a character of its own.
func number[T comparable](seen map[T]int, value T) rune {
	if _, ok := seen[value]; !ok {
		seen[value] = len(seen)
	}
	return rune(0x10000 + seen[value])
}

func TestEveryOrderOfEvents(t *testing.T) {
	cases := [][2]int{{1, 1}, {2, 3}, {3, 1}, {4, 0}} // ranks and faults
	if testenv.Exhaustive() {
		cases = append(cases, [2]int{3, 2})
	}
	for _, c := range cases {
		states, err := search(c[0], c[1], nil)
		require.NoError(t, err)
		t.Logf("%d ranks, %d faults: %d states", c[0], c[1], states)
	}
}

func TestSearchCatchesFlaws(t *testing.T) {
	for name, c := range map[string]struct {
		size, faults int
		flaw         flaw
		want         string
	}{
		"an accepted proposal is forgotten": {3, 1, func(m *Machine) {
			if m.round.step == Accept && m.outcome == Open {
				m.accepted = Proposal{}
			}
		}, "decided differently"},
		"a proposal is taken for the decision": {3, 1, func(m *Machine) {
			if m.accepted.Ballot > 0 {
				m.outcome = Decided
			}
		}, "decided differently"},
		"a minority goes on": {2, 1, func(m *Machine) {
			if m.outcome == Outvoted {
				m.outcome, m.doubt = Open, false
				m.advance()
			}
		}, "decided differently"},
		"reports are forgotten": {3, 0, func(m *Machine) { m.round.answered = "" }, "stuck for good"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := search(c.size, c.faults, c.flaw)
			assert.ErrorContains(t, err, c.want)
		})
	}
}

// Deeper trees and more faults than the search can take.
func TestSeededRuns(t *testing.T) {
	outcomes := map[Outcome]int{}
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := 4 + random.IntN(9)
		s, rarity, suspicious := newSystem(size, random.IntN(size), nil), 2+random.IntN(8*size), seed%2 == 0
		for {
			fault := random.IntN(rarity) == 0
			events := slices.DeleteFunc(s.events(), func(e event) bool {
				return e.optional != fault || e.verb == "suspects" && !suspicious
			})
			if len(events) > 0 {
				s.apply(events[random.IntN(len(events))])
			} else if !fault {
				break
			}
		}
		require.NoError(t, s.unsafe(), "seed %d", seed)
		require.NoError(t, s.unsettled(), "seed %d", seed)
		for _, n := range s.ranks {
			outcomes[n.outcome]++
		}
	}
	assert.Len(t, outcomes, 4, "the runs must reach every outcome")
}

func TestEachRankWritesToFewOthers(t *testing.T) {
	const size, depth = 1000, 10
	for rank := range size {
		m := New(rank, size)
		assert.LessOrEqual(t, len(m.Lose(SetOf((rank+1)%size), false)), depth, fmt.Sprint("rank ", rank))
	}
}
