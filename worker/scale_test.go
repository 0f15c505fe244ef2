package worker_test

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// A scalingLoad puts n units of work through a new worker, and calls peak when
// that holds the most.
type scalingLoad struct {
	name  string
	usual int
	run   func(tb testing.TB, n int, peak func())
}

var scalingLoads = []scalingLoad{
	{"messages of one tag", 10_000, func(tb testing.TB, n int, peak func()) { backlogOf(tb, n, 0, 64<<20, peak) }},
	{"tags unexpected", 10_000, func(tb testing.TB, n int, peak func()) { backlogOf(tb, n, 1, 64<<20, peak) }},
	{"tags announced", 10_000, func(tb testing.TB, n int, peak func()) { backlogOf(tb, n, 1, 0, peak) }},
	{"tags posted", 10_000, postedTags},
	{"peers", 100, passingPeers},
}

func linkTo(tb testing.TB, w *worker.Worker) *endpoint.Endpoint {
	sender := workertest.New(tb, "self")
	ep, err := sender.Connect(tb.Context(), w.Address())
	require.NoError(tb, err)
	return ep
}

func awaitEach(tb testing.TB, requests []endpoint.Request) {
	for _, r := range requests {
		if _, err := r.Wait(tb.Context()); err != nil {
			tb.Fatal(err)
		}
	}
}

// backlogOf queues n messages whose tags are stride apart, and takes the last first.
func backlogOf(tb testing.TB, n int, stride uint64, budget int, peak func()) {
	w := workertest.New(tb, "self", budgetOf(budget))
	ep := linkTo(tb, w)
	requests := make([]endpoint.Request, 0, 2*n)
	for i := range uint64(n) {
		requests = append(requests, ep.ISend(i*stride, nil))
	}
	awaitEach(tb, []endpoint.Request{ep.ISend(fenceTag, nil), w.IRecv(nil, tagmatch.Tag(fenceTag))})
	peak()
	for i := n - 1; i >= 0; i-- {
		requests = append(requests, w.IRecv(nil, tagmatch.Tag(uint64(i)*stride)))
	}
	awaitEach(tb, requests)
}

// postedTags posts receives for n tags, and sends the last first.
func postedTags(tb testing.TB, n int, peak func()) {
	w := workertest.New(tb, "self")
	ep := linkTo(tb, w)
	requests := make([]endpoint.Request, 0, 2*n)
	for tag := range uint64(n) {
		requests = append(requests, w.IRecv(nil, tagmatch.Tag(tag)))
	}
	peak()
	for tag := n - 1; tag >= 0; tag-- {
		requests = append(requests, ep.ISend(uint64(tag), nil))
	}
	awaitEach(tb, requests)
}

// passingPeers has n peers connect, each with receives that name it. Then each, the
// last first, sends its messages and closes.
func passingPeers(tb testing.TB, n int, peak func()) {
	const each = 10
	w := workertest.New(tb, "self")
	var receives []endpoint.Request
	endpoints := make([]*endpoint.Endpoint, n)
	for i := range endpoints {
		endpoints[i] = linkTo(tb, w)
		back, err := w.Accept(tb.Context())
		require.NoError(tb, err)
		for range each {
			receives = append(receives, w.IRecv(nil, tagmatch.Any().From(back.Peer())))
		}
	}
	peak()
	for _, ep := range slices.Backward(endpoints) {
		for range each {
			require.NoError(tb, ep.Send(tb.Context(), 0, nil))
		}
		require.NoError(tb, ep.Close(tb.Context()))
	}
	awaitEach(tb, receives)
}

// A unitCost is what a load takes for each unit of its work.
type unitCost struct{ held, allocations, nanoseconds float64 }

func (l scalingLoad) measure(tb testing.TB, n int) unitCost {
	var before, after runtime.MemStats
	var held int
	base := liveHeap()
	runtime.ReadMemStats(&before)
	start := time.Now()
	l.run(tb, n, func() {
		paused := time.Now()
		held = liveHeap() - base
		start = start.Add(time.Since(paused))
	})
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	units := float64(n)
	return unitCost{float64(held) / units, float64(after.Mallocs-before.Mallocs) / units, float64(elapsed) / units}
}

// Slices and tables grow in steps, so a unit may cost a little more.
func TestMemoryGrowsNoFasterThanTheWork(t *testing.T) {
	const slack = 1.5
	for _, l := range scalingLoads {
		t.Run(l.name, func(t *testing.T) {
			// In this process, the remains of earlier tests could be freed in mid-measurement.
			testenv.NewRole(t, "load", func(tb testing.TB, _ *testenv.Pipe) {
				n := scaled(l.usual / 2)
				few, many := l.measure(tb, n), l.measure(tb, 10*n)
				require.Positive(tb, many.held)
				assert.Less(tb, many.held, slack*few.held, "bytes held for each unit")
				assert.Less(tb, many.allocations, slack*few.allocations, "allocations for each unit")
			}).Start()
		})
	}
}

// The ratios compare a unit of work at ten times the usual amount with one at the
// usual amount, so 1 is linear growth.
func BenchmarkTenTimesTheWork(b *testing.B) {
	for _, l := range scalingLoads {
		b.Run(l.name, func(b *testing.B) {
			var few, many unitCost
			for b.Loop() {
				f, m := l.measure(b, l.usual), l.measure(b, 10*l.usual)
				few.nanoseconds, few.held = few.nanoseconds+f.nanoseconds, few.held+f.held
				many.nanoseconds, many.held = many.nanoseconds+m.nanoseconds, many.held+m.held
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(many.nanoseconds/float64(b.N), "ns/unit")
			b.ReportMetric(many.held/float64(b.N), "B/unit")
			b.ReportMetric(many.nanoseconds/few.nanoseconds, "time-ratio")
			b.ReportMetric(many.held/few.held, "memory-ratio")
		})
	}
}
