package fuzz_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/fuzz/internal/program"
)

func programLanes() []string {
	if runtime.GOOS == "linux" {
		return []string{"self", "shm", "tcp"}
	}
	return []string{"self", "tcp"}
}

// TestProgramsAgreeEverywhere runs each script on every lane under every setting. The
// run itself compares the bytes of each receive with those of its match.
func TestProgramsAgreeEverywhere(t *testing.T) {
	settings := []program.Settings{
		{EagerLimit: "0", Rendezvous: "read"},
		{EagerLimit: "64", Rendezvous: "write"},
		{EagerLimit: "256k", UnexpectedLimit: "4k"},
		{Rendezvous: "pieces", PieceSize: "1001"},
		{UnexpectedLimit: "0", PieceSize: "8k"},
		{},
	}
	for seed := range uint64(programBudget(3, 1)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			p := program.Decode(program.Random(seed, 60)).Deterministic()
			want, _, err := p.Simulate(t)
			require.NoError(t, err)
			require.Greater(t, len(want), 10)
			for i, s := range settings[:programBudget(len(settings), 3)] {
				p.Settings, p.Network = s, program.Decode(program.Random(seed<<8+uint64(i), 0)).Network
				got, _, err := p.Simulate(t)
				require.NoError(t, err, "simulated: %v", p)
				require.Equal(t, want, got, "simulated: %v", p)
				for _, lane := range programLanes() {
					got, err := p.Run(lane)
					require.NoError(t, err, "%s: %v", lane, p)
					require.Equal(t, want, got, "%s: %v", lane, p)
				}
			}
		})
	}
}
