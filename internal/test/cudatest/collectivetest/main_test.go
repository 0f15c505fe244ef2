package collectivetest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/tl/mem"
)

// A layout says where a job's ranks run.
type layout struct {
	gpus      []int    // by rank; they wrap round on a machine that has fewer
	hosts     []string // by rank; nil for one
	processes bool     // and not goroutines
	lanes     string   // empty for all

	prepare func(tb testing.TB, rank int) // if set, called before each rank joins
}

var (
	oneGPU   = []int{0, 0, 0, 0}
	fourGPUs = []int{0, 1, 2, 3}
	allGPUs  = []int{0, 1, 2, 3, 4, 5, 6, 7}
)

// A rank is what each rank of a job is given.
type rank struct {
	testing.TB
	*collectives.Comm
	gpu  cuda.Device
	ctx  context.Context
	test *testenv.Pipe // to the test, which plays no rank itself
}

type seat struct {
	ID   collectives.UniqueID
	Rank int
}

// start starts ranks that play body. It must come first within cudatest.Run. A
// communicator that body leaves open is closed, and must close cleanly.
func (l layout) start(t *testing.T, body func(r rank)) job {
	t.Helper()
	role := testenv.NewRole(t, "rank", func(tb testing.TB, test *testenv.Pipe) {
		s, ctx := testenv.Hear[seat](test), test.Context()
		devices, err := cuda.Devices()
		require.NoError(tb, err)
		if l.prepare != nil {
			l.prepare(tb, s.Rank)
		}
		var opts []collectives.Option
		if l.hosts != nil {
			opts = append(opts, collectives.WithSetting("HOST", l.hosts[s.Rank]))
		}
		if l.lanes != "" {
			opts = append(opts, collectives.WithSetting("LANES", l.lanes))
		}
		c, err := collectives.Join(ctx, s.ID, s.Rank, len(l.gpus), opts...)
		require.NoError(tb, err)
		defer c.Abort(fmt.Errorf("rank %d failed its test", s.Rank))
		body(rank{tb, c, devices[l.gpus[s.Rank]%len(devices)], ctx, test})
		assert.NoError(tb, c.Close(ctx))
	})
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	t.Cleanup(cancel)
	id, err := collectives.NewUniqueID(ctx, collectives.WithListen("127.0.0.1:0"))
	require.NoError(t, err)
	ranks := make(job, len(l.gpus))
	for r := range ranks {
		if l.processes {
			ranks[r] = role.Start()
		} else {
			ranks[r] = role.Go()
		}
		ranks[r].Tell(seat{id, r})
	}
	return ranks
}

// A job is the ranks, as the test sees them.
type job []*testenv.Process

// pass lets the ranks meet at each of some steps.
func (ranks job) pass(steps ...string) {
	for _, step := range steps {
		ranks.between(step, func() {})
	}
}

// between calls act once every rank has come to a step, at which they wait for it.
func (ranks job) between(step string, act func()) {
	for _, r := range ranks {
		r.Await(step)
	}
	act()
	for _, r := range ranks {
		r.Reach(step)
	}
}

func (r rank) wait(req collectives.Request) error {
	_, err := req.Wait(r.ctx)
	return err
}

func (r rank) must(req collectives.Request) {
	r.Helper()
	require.NoError(r, r.wait(req))
}

// values returns n numbers of this rank's own, whose sums are exact in any order.
func (r rank) values(n int) []float32 {
	const period = 4093 // a prime, so that a misplaced block shows
	random, values := rand.New(rand.NewPCG(uint64(r.Rank()), uint64(n))), make([]float32, n)
	for i := range min(n, period) {
		values[i] = float32(random.IntN(1 << 16))
	}
	for i := period; i < n; i *= 2 {
		copy(values[i:], values[:i])
	}
	return values
}

// upload returns a copy of values on the rank's GPU. It lasts as long as the process,
// which is the test's own.
func upload[T any](r rank, values []T) cuda.Slice[T] {
	r.Helper()
	s, err := cuda.Alloc[T](r.gpu, len(values)+1)
	require.NoError(r, err)
	s = s.Slice(1, len(values)+1) // so that it is on the GPU even if empty, and not aligned
	require.NoError(r, s.CopyFrom(r.ctx, values))
	return s
}

func download[T any](r rank, s cuda.Slice[T]) []T {
	r.Helper()
	values := make([]T, s.Len())
	require.NoError(r, s.CopyTo(r.ctx, values))
	return values
}

// holds requires s to hold want. It names the first difference and not all of them.
func holds[T comparable](r rank, want []T, s cuda.Slice[T], what string) {
	r.Helper()
	got := download(r, s)
	require.Len(r, got, len(want), what)
	wantBytes, _ := mem.Of(want).Bytes()
	if gotBytes, _ := mem.Of(got).Bytes(); bytes.Equal(wantBytes, gotBytes) {
		return
	}
	for i := range want {
		if got[i] != want[i] {
			require.Failf(r, "wrong result", "%s by %s: on rank %d element %d of %d is %v, not %v",
				what, r.LastAlgorithm(), r.Rank(), i, len(want), got[i], want[i])
		}
	}
}

// allReduce sums n values in place on the GPU, and checks them against the host's sums.
func (r rank) allReduce(n int) (algorithm string) {
	r.Helper()
	values := r.values(n)
	s := upload(r, values)
	require.NoError(r, collectives.AllReduce(r.ctx, r.Comm, values, values, collectives.Sum))
	r.must(r.IAllReduce(s.Buffer(), s.Buffer(), collectives.Sum))
	holds(r, values, s, "AllReduce")
	return r.LastAlgorithm()
}
