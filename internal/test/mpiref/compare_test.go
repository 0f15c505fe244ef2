package mpiref

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

const seed = 20240607

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAgreesWithMPI(t *testing.T) {
	program := compile(t, "reference.c")
	for _, ranks := range []int{2, 3, 5, 8} {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
			verdicts := program.verdicts(t, ranks)
			workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
				hear(t, verdicts, (*hearing).cases, collectives.WithLanes(lane))
			})
			t.Run("reproducible", func(t *testing.T) {
				hear(t, verdicts, (*hearing).cases, collectives.WithSetting("TAGWIRE_REPRODUCIBLE", "on"))
			})
			if testenv.Race {
				return // it makes each pass several times slower, and changes no number
			}
			for _, algorithm := range schedule.Algorithms() {
				t.Run(algorithm.String(), func(t *testing.T) {
					hear(t, verdicts, (*hearing).cases, collectives.WithSetting("TAGWIRE_ALGORITHM", algorithm.String()))
				})
			}
		})
	}
}

// A hearing is one rank's pass through the cases.
type hearing struct {
	t           *testing.T
	comm        *collectives.Comm
	rank, ranks int
	unheard     verdict
	failed      bool
}

// hear runs every case on every rank, and requires what MPI gave.
func hear(t *testing.T, verdicts []verdict, cases func(*hearing, context.Context), opts ...collectives.Option) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	// A rank that polls yields its core, and on a busy machine waits long to get it back.
	opts = append(opts, collectives.WithSetting("TAGWIRE_SPIN", "0"))
	comms, err := collectives.Local(ctx, len(verdicts), opts...)
	require.NoError(t, err)
	var ranks sync.WaitGroup
	for rank, comm := range comms {
		ranks.Go(func() {
			h := &hearing{t: t, comm: comm, rank: rank, ranks: len(comms), unheard: maps.Clone(verdicts[rank])}
			cases(h, ctx)
			assert.Empty(t, slices.Sorted(maps.Keys(h.unheard)), "cases that only MPI ran")
		})
	}
	ranks.Wait()
	for _, comm := range comms {
		assert.NoError(t, comm.Close(ctx))
	}
}

// compare holds the outcome of a case to MPI's. It reports a rank's first failure
// alone, and lets the rank go on so that the others do not wait.
func compare[T collectives.Number](h *hearing, call string, variant any, count int, got []T, err error) {
	name := fmt.Sprintf("%s %v %T %d", call, variant, *new(T), count)
	if err == nil {
		err = differ(h.unheard, name, got)
	}
	delete(h.unheard, name)
	if err != nil && !h.failed {
		h.failed = true
		h.t.Errorf("%s, on rank %d: %v", name, h.rank, err)
	}
}

func differ[T collectives.Number](v verdict, name string, got []T) error {
	data, ok := v[name]
	if !ok || len(data) != binary.Size(got) {
		return fmt.Errorf("%d bytes, but MPI has %d (case known: %t)", binary.Size(got), len(data), ok)
	}
	want := make([]T, len(got))
	if _, err := binary.Decode(data, binary.NativeEndian, want); err != nil {
		return err
	}
	for i := range want {
		if got[i] != want[i] {
			return fmt.Errorf("element %d is %v, but MPI has %v", i, got[i], want[i])
		}
	}
	return nil
}
