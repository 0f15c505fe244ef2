package bench

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// eachRank plays every rank of a new communicator, and returns their errors.
func eachRank(t *testing.T, size int, play func(context.Context, *collectives.Comm) error) []error {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	comms, err := collectives.Local(ctx, size)
	require.NoError(t, err)
	errs := make([]error, size)
	var ranks sync.WaitGroup
	for rank, c := range comms {
		ranks.Go(func() { errs[rank] = play(ctx, c) })
	}
	ranks.Wait()
	for _, c := range comms {
		c.Abort(errors.New("the test is over"))
	}
	require.NoError(t, ctx.Err(), "a rank hung")
	return errs
}

func lookup(t *testing.T, name string) Test {
	t.Helper()
	test, ok := Lookup(name)
	require.True(t, ok, name)
	return test
}

// check runs the checked step of a test, on buffers that earlier steps have used.
func check(t *testing.T, earlier, test Test) error {
	t.Helper()
	return errors.Join(eachRank(t, 2, func(ctx context.Context, c *collectives.Comm) error {
		trial := newTrial(c, 1000, Heap)
		err := trial.alloc(ctx, test)
		if test.setUp != nil {
			_, setUpErr := test.setUp(ctx, trial)
			err = errors.Join(err, setUpErr, c.Barrier(ctx))
		}
		err = errors.Join(err, earlier.step(ctx, trial), trial.check(ctx, test))
		if err != nil {
			c.Abort(err)
		}
		return err
	})...)
}

func TestCheckFindsWrongData(t *testing.T) {
	for _, test := range Tests() {
		if test.collective != nil || test.Name == "fadd" {
			continue
		}
		t.Run(test.Name, func(t *testing.T) {
			require.NoError(t, check(t, test, test))

			idle := test
			idle.step = func(context.Context, *trial) error { return nil }
			assert.Regexp(t, "received wrong data: (byte 0 is 0x00|element 0 is 0,)", check(t, test, idle))

			damaging := test
			damaging.verify = func(t *trial) error {
				if test.floats {
					t.sums[249]++
				} else {
					t.in[249]++
				}
				return test.verify(t)
			}
			assert.Regexp(t, "received wrong data: (byte|element) 249 is", check(t, test, damaging))
		})
	}
}

func TestCheckFindsALostAddition(t *testing.T) {
	test := lookup(t, "fadd")
	require.NoError(t, check(t, test, test))
	lost := test
	lost.step = func(_ context.Context, t *trial) error {
		t.oneSided.steps++
		return nil
	}
	assert.ErrorContains(t, check(t, test, lost), "the counter is 1 after 2 additions")
	assert.ErrorContains(t, check(t, lost, test), "it fetched 0 after 1 additions")
}

// runToFailure runs a plan that must fail on both ranks and report nothing.
func runToFailure(t *testing.T, p Plan) []error {
	t.Helper()
	p.Ranks, p.Memory, p.Sizes = 2, Shared, []int{64, 128}
	errs := eachRank(t, p.Ranks, func(ctx context.Context, c *collectives.Comm) error {
		return Run(ctx, c, p, func(r Result) error {
			t.Errorf("reported %+v", r)
			return nil
		})
	})
	require.NotContains(t, errs, nil)
	return errs
}

func TestWrongDataOnOneRankStopsBoth(t *testing.T) {
	test := lookup(t, "bw")
	test.prime = func(t *trial) { t.out[5] = 0xff }
	errs := runToFailure(t, Plan{Test: test})
	assert.EqualError(t, errs[1], "bw with 64 B: rank 1 received wrong data: byte 5 is 0xff, but rank 0 sent 0x06")
}

func TestAnotherLaneIsAnError(t *testing.T) {
	errs := runToFailure(t, Plan{Test: lookup(t, "lat"), Lane: "tcp"})
	assert.EqualError(t, errs[0], `lat with 64 B: the ranks use lane "self", not "tcp"`)
}

func TestListenKeepsAReceivePosted(t *testing.T) {
	require.NoError(t, errors.Join(eachRank(t, 2, func(ctx context.Context, c *collectives.Comm) error {
		return whileListening(ctx, newTrial(c, 8, Heap), func() error {
			assert.Len(t, c.Snapshot().Pending, 1)
			return c.Barrier(ctx)
		})
	})...))
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		test string
		size int
		want float64 // if a step takes a millisecond
	}{
		{"lat", 8, 500},
		{"echo", 8, 500},
		{"bw", 1000, 64},
		{"bw", 4 << 20, 64 * 4194.304},
		{"bw", 5_000_000, 2 * 5000},
		{"rate", 8, 0.064},
		{"deep", 250, 4},
		{"listen", 8, 500},
		{"fresh", 8, 500},
		{"halo", 384, 1000},
		{"column", 4096, 1000},
		{"chat", 8, 0.128},
		{"put", 8, 500},
		{"get", 8, 1000},
		{"putbw", 1000, 64},
		{"amrate", 8, 0.064},
	} {
		assert.InEpsilon(t, c.want, lookup(t, c.test).value(c.size, 1e-3), 1e-9, "%s %d", c.test, c.size)
	}
}

func TestTableSaysWhenTheLaneChanges(t *testing.T) {
	var out strings.Builder
	report := Table(&out, lookup(t, "lat"))
	for _, lane := range []string{"shm", "cuda+shm", "cuda+shm"} {
		require.NoError(t, report(Result{Lane: lane}))
	}
	assert.Equal(t, 1, strings.Count(out.String(), "lane cuda+shm"))
}

func TestReporters(t *testing.T) {
	write := func(report Reporter, name string) {
		r := Result{Test: name, Size: 8, Value: 0.125, Unit: "us", Ranks: 2, Lane: "shm", Memory: Heap}
		require.NoError(t, report(r))
		r.Size, r.Value = 2048, 12345.5
		require.NoError(t, report(r))
	}
	var out strings.Builder
	write(Table(&out, lookup(t, "lat")), "lat")
	write(Table(&out, lookup(t, "deep")), "deep")
	write(JSON(&out), "lat")
	assert.Equal(t, `# lat: 2 ranks, lane shm, heap memory
        size             us
         8 B          0.125
       2 KiB      12345.500
# deep: 2 ranks, lane shm, heap memory
    receives             us
           8          0.125
        2048      12345.500
{"test":"lat","size":8,"value":0.125,"unit":"us","ranks":2,"lane":"shm","mem":"heap"}
{"test":"lat","size":2048,"value":12345.5,"unit":"us","ranks":2,"lane":"shm","mem":"heap"}
`, out.String())
}
