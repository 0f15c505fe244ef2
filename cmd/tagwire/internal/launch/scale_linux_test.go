//go:build !race

package launch_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// A footprint is what one rank of testdata/footprint reports.
type footprint struct {
	Rank                    int
	Descriptors             int
	ProportionalKiB, OwnKiB int
}

func buildFootprint(tb testing.TB) string {
	path := filepath.Join(tb.TempDir(), "footprint")
	out, err := exec.CommandContext(tb.Context(), "go", "build", "-buildvcs=false", "-o", path, "./testdata/footprint").CombinedOutput()
	require.NoError(tb, err, "go build: %s", out)
	return path
}

func runJob(tb testing.TB, program string, ranks int, args ...string) []footprint {
	ctx, cancel := context.WithTimeout(tb.Context(), testenv.Patience)
	defer cancel()
	var stdout bytes.Buffer
	var stderr strings.Builder
	err := launch.Run(ctx, launch.Job{Program: program, Args: args, Ranks: ranks, Stdout: &stdout, Stderr: &stderr, Grace: launch.DefaultGrace})
	require.NoError(tb, err, "%s", &stderr)
	var all []footprint
	for line := range bytes.Lines(stdout.Bytes()) {
		var f footprint
		require.NoError(tb, json.Unmarshal(line, &f))
		all = append(all, f)
	}
	return all
}

func TestManyRanksHoldFewDescriptors(t *testing.T) {
	if os.Getenv("TWTEST_FULL") == "" {
		t.Skip("set TWTEST_FULL=1 to start this many processes")
	}
	const ranks = 64
	seen := map[int]bool{}
	for _, f := range runJob(t, buildFootprint(t), ranks, "-report") {
		seen[f.Rank] = true
		assert.Less(t, f.Descriptors, ranks*3/4, "rank %d must not hold one for every other", f.Rank)
	}
	assert.Len(t, seen, ranks)
}

// BenchmarkJob times a job from its launch to the exit of its last process. The
// ranks start, pass a barrier and close. "bare" starts them and does nothing else.
func BenchmarkJob(b *testing.B) {
	const ranks = 256
	program := buildFootprint(b)
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			runJob(b, program, ranks, "-bare")
		}
	})
	b.Run("barrier", func(b *testing.B) {
		for b.Loop() {
			runJob(b, program, ranks)
		}
		var most, proportional, own int
		for _, f := range runJob(b, program, ranks, "-report") {
			most = max(most, f.Descriptors)
			proportional += f.ProportionalKiB
			own += f.OwnKiB
		}
		b.ReportMetric(float64(most), "max-fds/rank")
		b.ReportMetric(float64(proportional)/ranks, "PSS-KiB/rank")
		b.ReportMetric(float64(own)/ranks, "private-KiB/rank")
	})
}
