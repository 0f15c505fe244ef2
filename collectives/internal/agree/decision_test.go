//go:build !race

package agree

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Any rank may turn out to be the only survivor, so each must hold the value before
// one acts on it. A decision that comes earlier takes two deaths to do harm, which
// is more than the quick search allows.
func TestNobodyDecidesUntilAllHaveAccepted(t *testing.T) {
	decided := func(n node) bool { return n.outcome == Decided }
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newSystem("aaaaaaaaa"[:2+random.IntN(8)], 0, nil)
		for !slices.ContainsFunc(s.ranks, decided) {
			events := s.events()
			require.NotEmpty(t, events, "seed %d", seed)
			s.apply(events[random.IntN(len(events))])
		}
		decision := s.ranks[slices.IndexFunc(s.ranks, decided)].Decision().Proposal
		for r, n := range s.ranks {
			require.Equal(t, decision, n.accepted, "seed %d, rank %d", seed, r)
		}
	}
}
