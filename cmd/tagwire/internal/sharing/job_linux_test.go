package sharing

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// metrics are the figures of a job, by unit.
type metrics map[string]float64

// programs are what the test binary runs as a rank, chosen by its first argument.
// Only rank 0's metrics are reported.
var programs = map[string]func(ctx context.Context, c *collectives.Comm, args []string) metrics{
	"serve":    occasionalRequests,
	"poll":     pollers,
	"answer":   answerWhileComputing,
	"transfer": transferWhileComputing,
	"pause":    pausedCollective,
}

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || programs[os.Args[1]] == nil {
		m.Run()
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	c := must(collectives.Init(ctx))
	figures := programs[os.Args[1]](ctx, c, os.Args[2:])
	if c.Rank() == 0 {
		check(json.NewEncoder(os.Stdout).Encode(figures))
	}
	check(c.Close(ctx))
}

// check ends the rank if err is not nil.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// runJob runs one of the programs, and reports the metrics of its last run.
func runJob(b *testing.B, job launch.Job) {
	job.Program, job.Grace = must(os.Executable()), launch.DefaultGrace
	var figures metrics
	for b.Loop() {
		var stdout, stderr bytes.Buffer
		job.Stdout, job.Stderr = &stdout, &stderr
		ended := make(chan error)
		go func() { ended <- runOnTwoCores(b.Context(), job) }()
		require.NoError(b, <-ended, "%s", &stderr)
		require.NoError(b, json.Unmarshal(stdout.Bytes(), &figures))
	}
	b.ReportMetric(0, "ns/op") // hides the time of the whole job
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
}

// runOnTwoCores confines its thread, which the ranks inherit their cores from.
// The thread ends with the calling goroutine.
func runOnTwoCores(ctx context.Context, job launch.Job) error {
	runtime.LockOSThread()
	var allowed, two unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for core := 0; two.Count() < min(2, allowed.Count()); core++ {
		if allowed.IsSet(core) {
			two.Set(core)
		}
	}
	if err := unix.SchedSetaffinity(0, &two); err != nil {
		return err
	}
	return launch.Run(ctx, job)
}

// compute keeps the goroutine running for a time, with no call that yields.
func compute(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; { //nolint:revive // it spins on purpose
	}
}

// percentile returns the pth percentile of times, in microseconds.
func percentile(times []time.Duration, p int) float64 {
	slices.Sort(times)
	return times[(len(times)-1)*p/100].Seconds() * 1e6
}
