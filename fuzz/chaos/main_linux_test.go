package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// faultVariable names the planted fault that a rank adds to every step.
const faultVariable = "TWTEST_CHAOS_FAULT"

var planted = map[string]struct {
	add      func(ctx context.Context, s step) error
	patience time.Duration
	report   []string
}{
	"wrong byte": {
		func(_ context.Context, s step) error { s.dst[0]++; return nil },
		testenv.Patience, []string{"wrong byte at 0"},
	},
	"hang": {
		func(ctx context.Context, s step) error {
			_, err := collectives.Recv(ctx, s.comm, s.dst, s.comm.Rank(), steps)
			return err
		},
		time.Second, []string{"hang: no rank made progress", "Output of rank 1", "chaos.playRank"},
	},
	"crash": {
		func(context.Context, step) error { panic("planted") },
		testenv.Patience, []string{"crash: rank 0", "panic: planted", "goroutine "},
	},
	"file": {
		func(context.Context, step) error {
			return os.WriteFile(filepath.Join(os.TempDir(), "litter"), nil, 0o600)
		},
		testenv.Patience, []string{"left behind: ", "litter"},
	},
}

func TestMain(m *testing.M) {
	if os.Getenv(orderVariable) == "" {
		os.Exit(m.Run())
	}
	if fault, ok := planted[os.Getenv(faultVariable)]; ok {
		operations = []operation{{"Broadcast", func(ctx context.Context, s step) ([]byte, error) {
			want, err := broadcast(ctx, s)
			if err != nil {
				return nil, err
			}
			return want, fault.add(ctx, s)
		}}}
	}
	main()
}

func TestRanksSurviveAFewRounds(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), []string{"-rounds", "8", "-parallel", "8", "-seed", "1", "-network", "0"}, &out), "%s", &out)
	assert.Contains(t, out.String(), "8 rounds from seed 1, 0 failed")
	assert.NotContains(t, out.String(), " 0 calls of Shrink")
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	for name, fault := range planted {
		t.Run(name, func(t *testing.T) {
			t.Setenv(faultVariable, name)
			r, err := play(t.Context(), plan{Seed: 1, Size: 2, Liveness: longLiveness, Patience: fault.patience,
				Settings: []string{"TAGWIRE_LANES=shm"}})
			require.NoError(t, err)
			faults := r.judge()
			require.NotEmpty(t, faults)
			for _, text := range fault.report {
				assert.Contains(t, strings.Join(faults, "\n")+r.String(), text)
			}
		})
	}
}

func TestFailureSaysHowToRepeatIt(t *testing.T) {
	t.Setenv(faultVariable, "crash")
	var out strings.Builder
	require.ErrorContains(t, run(t.Context(), []string{"-rounds", "1", "-seed", "7", "-lane", "tcp", "-network", "0"}, &out), "1 of 1 rounds failed")
	assert.Contains(t, out.String(), `go run ./fuzz/chaos -rounds 1 -seed 7 -lane "tcp" -network 0`)
}

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{"-rounds 0": "must be positive", "-lane smh": "smh", "-network 101": "from 0 to 100", "100": "not a flag"} {
		assert.ErrorContains(t, run(t.Context(), strings.Fields(args), new(strings.Builder)), want)
	}
}
