package worker_test

import (
	"flag"
	"testing"

	"github.com/tagwire/tagwire/internal/workertest"
)

// TestMain makes the property tests repeatable. Use -rapid.seed=0 to explore.
func TestMain(m *testing.M) {
	if flag.Lookup("rapid.seed") != nil {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// Nearly every test uses these. Package workertest says how.
type side = workertest.Side

var (
	pair    = workertest.Pair
	pattern = workertest.Pattern
)

// everyLane runs a test on self, shm and tcp.
func everyLane(t *testing.T, test func(t *testing.T, lane string)) {
	t.Helper()
	workertest.Each(t, workertest.AllLanes, test)
}

// processLanes runs a test on the lanes whose other side is a process.
func processLanes(t *testing.T, test func(t *testing.T, lane string)) {
	t.Helper()
	workertest.Each(t, workertest.ProcessLanes, test)
}
