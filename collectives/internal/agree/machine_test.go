//go:build !race

package agree

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/explore"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// search visits every order of every event, with deaths and suspicions at any step.
// It is one goroutine, so the race detector would only slow it.
func search(start *system) (states int, err error) {
	size := len(start.ranks)
	nodes, messages := map[node]int{}, map[Message]int{}
	return explore.Model[*system, string]{
		Start:     start,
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
				next := &system{slices.Clone(s.ranks), slices.Clone(s.links), s.faults, s.flaw, s.hosts}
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
		n.view, n.heard, n.dead, n.wary, n.round = "", "", "", false, round{}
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
	cases := map[string]*system{
		"alone":                        newSystem("a", 1, nil),
		"two on a host":                newSystem("aa", 3, nil),
		"two hosts":                    newSystem("ab", 3, nil),
		"three on a host":              newSystem("aaa", 1, nil),
		"three on two hosts":           newSystem("aab", 1, nil),
		"four":                         newSystem("aaaa", 0, nil),
		"one rank cut off":             newSystem("aab", 0, nil).split(SetOf(0)),
		"a split host, and a fault":    newSystem("aaa", 1, nil).split(SetOf(0)),
		"halves without rank 0":        newSystem("aab", 0, nil).split(SetOf(2)).kill(0),
		"the proof is on another host": newSystem("aab", 0, nil).kill(0),
	}
	if testenv.Exhaustive() {
		cases["halves"] = newSystem("aabb", 0, nil).split(SetOf(0, 1))
		cases["two faults"] = newSystem("aab", 2, nil)
	}
	for name, start := range cases {
		states, err := search(start)
		require.NoError(t, err, name)
		t.Logf("%s: %d states", name, states)
	}
}

func TestSearchCatchesFlaws(t *testing.T) {
	for name, c := range map[string]struct {
		start *system
		want  string
	}{
		"an accepted proposal is forgotten": {newSystem("aaa", 1, func(m *Machine) {
			if m.round.step == Accept && m.outcome == Open {
				m.accepted = Proposal{}
			}
		}), "decided differently"},
		"a proposal is taken for the decision": {newSystem("aaa", 1, func(m *Machine) {
			if m.accepted.Ballot > 0 {
				m.outcome = Decided
			}
		}), "decided differently"},
		"a cut is taken for a death": {newSystem("ab", 0, func(m *Machine) {
			m.dead = m.view
			m.advance()
		}).split(SetOf(0)), "decided differently"},
		"reports are forgotten": {newSystem("aaa", 0, func(m *Machine) { m.round.answered = "" }), "stuck for good"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := search(c.start)
			assert.ErrorContains(t, err, c.want)
		})
	}
}

// run applies events at random until none is bound to happen. One in rarity is a fault, if any is left.
func (s *system) run(random *rand.Rand, rarity int, suspicious bool) {
	for {
		fault := random.IntN(rarity) == 0
		events := slices.DeleteFunc(s.events(), func(e event) bool {
			return e.optional != fault || e.verb == "suspects" && !suspicious
		})
		if len(events) > 0 {
			s.apply(events[random.IntN(len(events))])
		} else if !fault {
			return
		}
	}
}

// Deeper trees and more faults than the search can take.
func TestSeededRuns(t *testing.T) {
	outcomes := map[Outcome]int{}
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		size, hostCount := 4+random.IntN(9), 1+random.IntN(3)
		var hosts []byte
		for range size {
			hosts = append(hosts, byte('a'+random.IntN(hostCount)))
		}
		s := newSystem(string(hosts), random.IntN(size), nil)
		if seed%3 == 0 {
			s.split(SetOf(random.Perm(size)[:size/2]...))
		}
		s.run(random, 2+random.IntN(8*size), seed%2 == 0)
		require.NoError(t, s.unsafe(), "seed %d", seed)
		require.NoError(t, s.unsettled(), "seed %d", seed)
		for _, n := range s.ranks {
			outcomes[n.outcome]++
		}
	}
	assert.Len(t, outcomes, 3, "the runs must reach every outcome")
}

func TestWhoGoesOn(t *testing.T) {
	for _, c := range []struct {
		hosts        string
		part, killed []int
		want         []int
	}{
		{"aabb", []int{2, 3}, nil, []int{0, 1}},
		{"aabbb", []int{0, 1}, nil, []int{2, 3, 4}},
		{"aaaa", []int{0, 3}, nil, []int{0, 3}},
		{"aaaaa", nil, []int{0, 1, 2, 3}, []int{4}},
		{"aaaaaabb", nil, []int{0, 1, 2, 3, 4}, []int{5, 6, 7}},
		{"aaabb", nil, []int{0, 1, 2}, nil},
		{"aaabb", []int{3, 4}, []int{0}, []int{1, 2}},
	} {
		for seed := range uint64(20) {
			s := newSystem(c.hosts, 0, nil).split(SetOf(c.part...)).kill(c.killed...)
			s.run(rand.New(rand.NewPCG(seed, 0)), 10, false)
			var decided []int
			for r, n := range s.ranks {
				if n.outcome == Decided {
					decided = append(decided, r)
				}
			}
			require.Equal(t, c.want, decided, "%+v, seed %d", c, seed)
		}
	}
}

func TestEachRankWritesToFewOthers(t *testing.T) {
	const size, depth = 1000, 10
	for rank := range size {
		m := New(rank, size)
		assert.LessOrEqual(t, len(m.MarkGone(SetOf((rank+1)%size), "")), depth, fmt.Sprint("rank ", rank))
	}
}
