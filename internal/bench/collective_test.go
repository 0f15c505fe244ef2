package bench

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
)

// describe returns the details of a test among 3 ranks and 1000 bytes, as if a
// step took a microsecond, on buffers that an earlier step has used.
func describe(t *testing.T, earlier, test Test) Details {
	t.Helper()
	details := make([]*Details, 3)
	require.NoError(t, errors.Join(eachRank(t, len(details), func(ctx context.Context, c *collectives.Comm) (err error) {
		trial := newTrial(c, 1000, Heap)
		if err := errors.Join(trial.alloc(ctx, test), earlier.step(ctx, trial)); err != nil {
			return err
		}
		details[c.Rank()], err = test.collective.describe(ctx, trial, test, 1e-6)
		return err
	})...))
	return *details[0]
}

func TestDetailsOfCollectives(t *testing.T) {
	for name, want := range map[string]struct {
		count    int
		alg, bus float64
		written  int // the elements that a step must write, over all ranks
	}{
		"allreduce":     {250, 1, 4.0 / 3, 3 * 250},
		"bcast":         {1000, 1, 1, 2 * 1000},
		"allgather":     {333, 0.999, 0.666, 3 * 999},
		"reducescatter": {83, 0.996, 0.664, 3 * 83},
		"alltoall":      {333, 0.999, 0.666, 3 * 999},
		"barrier":       {},
	} {
		t.Run(name, func(t *testing.T) {
			test := lookup(t, name)
			got := describe(t, test, test)
			assert.Equal(t, want.count, got.Count)
			assert.InDelta(t, want.alg, got.AlgBandwidth, 1e-9)
			assert.InDelta(t, want.bus, got.BusBandwidth, 1e-9)
			assert.Zero(t, got.Wrong)

			idle := test
			idle.step = func(context.Context, *trial) error { return nil }
			assert.Equal(t, want.written, describe(t, test, idle).Wrong)
		})
	}
}

func TestOneWrongElementIsReportedAndFails(t *testing.T) {
	p := Plan{Test: lookup(t, "allreduce"), Ranks: 2, Memory: Shared, Sizes: []int{64, 128}, Algorithm: "ring"}
	p.Test.step = func(ctx context.Context, t *trial) error {
		defer func() { t.sums[15] += float32(t.rank) }()
		return allReduce(ctx, t)
	}
	var results []Result
	errs := eachRank(t, p.Ranks, func(ctx context.Context, c *collectives.Comm) error {
		return Run(ctx, c, p, func(r Result) error {
			results = append(results, r)
			return nil
		})
	})
	require.EqualError(t, errs[0], "allreduce with 64 B: algorithm ring left wrong elements: 1")
	require.Error(t, errs[1])
	require.Len(t, results, 1)
	assert.Equal(t, 1, results[0].Wrong)
}

func TestReportersOfCollectives(t *testing.T) {
	r := Result{
		Test: "allreduce", Size: 4096, Value: 2, Unit: "us", Ranks: 4, Lane: "shm", Memory: Heap,
		Details: &Details{Count: 1024, Type: "float32", Op: "sum", Algorithm: "ring", AlgBandwidth: 2.048, BusBandwidth: 3.072},
	}
	var out strings.Builder
	require.NoError(t, Table(&out, lookup(t, r.Test))(r))
	require.NoError(t, JSON(&out)(r))
	assert.Equal(t, `# allreduce: 4 ranks, lane shm, heap memory
      size      count     type    op           algorithm      time us  algbw GB/s  busbw GB/s   wrong
     4 KiB       1024  float32   sum                ring        2.000       2.048       3.072       0
{"test":"allreduce","size":4096,"value":2,"unit":"us","ranks":4,"lane":"shm","mem":"heap",`+
		`"count":1024,"type":"float32","op":"sum","algorithm":"ring","algbw":2.048,"busbw":3.072,"wrong":0}
`, out.String())
}
