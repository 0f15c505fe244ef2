package tagmatch

import (
	"fmt"
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var peer = PeerIDFrom(1)

func entry[T any](v T) *Entry[T] { return &Entry[T]{Value: v} }

// selectorFor returns a selector for tag, in one of four classes.
func selectorFor(tag uint64) Selector {
	sel := Tag(tag)
	if tag&1 != 0 {
		sel = Masked(tag, 1<<48-1)
	}
	if tag&2 != 0 {
		sel = sel.From(peer)
	}
	return sel
}

// A workload fills a queue with entries that nothing matches. It returns a round,
// which adds one more behind them and takes it, and the queue's count of steps.
type workload func(depth int) (round func() bool, steps *uint64)

var workloads = map[string]workload{
	"posted": func(depth int) (func() bool, *uint64) {
		var q Posted[int]
		var tag uint64
		for ; tag < uint64(depth); tag++ {
			q.Add(entry(0), selectorFor(tag))
		}
		e := entry(0)
		return func() bool {
			tag++
			q.Add(e, selectorFor(tag))
			_, ok := q.Match(peer, tag)
			return ok
		}, &q.list.steps
	},
	"unexpected": func(depth int) (func() bool, *uint64) {
		var q Unexpected[int]
		var tag uint64
		for ; tag < uint64(depth); tag++ {
			q.Add(entry(0), peer, tag)
		}
		e := entry(0)
		return func() bool {
			tag++
			q.Add(e, peer, tag)
			_, ok := q.Claim(selectorFor(tag))
			return ok
		}, &q.list.steps
	},
}

func repeat(tb testing.TB, n int, round func() bool) {
	for range n {
		if !round() {
			tb.Fatal("no match")
		}
	}
}

func TestCostIsFlat(t *testing.T) {
	for name, load := range workloads {
		cost := func(depth int) uint64 {
			round, steps := load(depth)
			repeat(t, 8, round)
			assert.LessOrEqual(t, *steps, uint64(4*depth+200), "%s: building four indexes", name)
			*steps = 0
			repeat(t, 1000, round)
			return *steps
		}
		shallow := cost(10)
		assert.Positive(t, shallow, name)
		assert.Equal(t, shallow, cost(100_000), name)
	}
}

// Peers leave one by one, while receives are added, matched and cancelled.
func TestRemovingEverySourceIsLinear(t *testing.T) {
	const peers = 1000
	var q Posted[int]
	q.Add(entry(-1), Tag(9))
	var cancelled [peers]Entry[int]
	for id := range uint64(peers) {
		from := PeerIDFrom(id)
		q.Add(entry(0), Tag(0).From(from))
		q.Add(entry(1), Tag(1).From(from))
		q.Add(&cancelled[id], Tag(2).From(from))
		q.Add(entry(3), Masked(4, 4).From(from))
	}
	for id := range uint64(peers) {
		from := PeerIDFrom(id)
		q.Add(entry(4), Any().From(from))
		matched, _ := q.Match(from, 1)
		require.Equal(t, 1, matched)
		require.True(t, q.Cancel(&cancelled[id]))
		require.Equal(t, []int{0, 3, 4}, q.RemoveFrom(from))
	}
	assert.Equal(t, 1, q.Len(), "a receive that names no source stays")
	assert.Zero(t, q.bySource.buckets.Len())
	assert.Less(t, q.list.steps, uint64(30*peers))
}

func TestShortQueuesAreNeverIndexed(t *testing.T) {
	for name, load := range workloads {
		round, steps := load(window - 1)
		repeat(t, 100, round)
		assert.Zero(t, *steps, name)
	}
}

func TestTrafficInOrderIsNeverIndexed(t *testing.T) {
	var posted Posted[int]
	var unexpected Unexpected[int]
	for tag := range uint64(1000) {
		posted.Add(entry(0), selectorFor(tag))
		unexpected.Add(entry(0), peer, tag)
	}
	for tag := range uint64(1000) {
		posted.Match(peer, tag)
		unexpected.Claim(selectorFor(tag))
	}
	assert.Zero(t, posted.Len()+unexpected.Len())
	assert.Zero(t, posted.list.steps+unexpected.list.steps)
}

// However rarely a class is used, rebuilding its index adds only a constant to
// the cost of an operation.
func TestRareClassesArePaidFor(t *testing.T) {
	const depth, rounds = 1000, 20_000
	for _, period := range []int{1, 100, depth, depth + 2*minIdle, 5 * depth} {
		var q Unexpected[int]
		for tag := range uint64(depth) {
			q.Add(entry(0), peer, tag)
		}
		for i := range rounds {
			q.Claim(Tag(depth))
			if i%period == 0 {
				q.Claim(Tag(depth).From(peer))
			}
		}
		assert.Less(t, q.list.steps, uint64(5*rounds), "period %d", period)
	}
}

func TestIndexesExpire(t *testing.T) {
	const depth = 100
	var q Unexpected[int]
	for tag := range uint64(depth) {
		q.Add(entry(0), peer, tag)
	}
	q.Claim(Tag(depth).From(peer))
	q.Claim(Tag(depth))
	assert.Len(t, q.indexes.live, 2)
	for range depth + minIdle {
		q.Claim(Tag(depth))
	}
	assert.Len(t, q.indexes.live, 1, "the idle one goes")
	for range depth {
		q.Claim(Any())
	}
	assert.Empty(t, q.indexes.live, "all go when the queue drains")
}

func TestIndexesAreBounded(t *testing.T) {
	const depth, tagBits = 1 << 10, 10
	var q Unexpected[uint64]
	for tag := range uint64(depth) {
		q.Add(entry(tag), peer, tag)
	}
	for i := range uint64(10 * maxIndexes) {
		want := depth - 1 - i
		sel := Masked(want, i<<tagBits|(depth-1))
		got, found := q.Claim(sel)
		require.True(t, found)
		require.Equal(t, want, got)
		_, found = q.Claim(sel)
		require.False(t, found)
		require.LessOrEqual(t, len(q.indexes.live), maxIndexes)
	}
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	for name, load := range workloads {
		for _, depth := range []int{0, 1000} {
			round, _ := load(depth)
			assert.Zero(t, testing.AllocsPerRun(1, func() { repeat(t, 5000, round) }), "%s at depth %d", name, depth)
		}
	}

	const depth = 10_000
	var posted Posted[int]
	var unexpected Unexpected[int]
	entries := make([][2]Entry[int], depth)
	fillAndDrainBackwards := func() {
		for tag := range uint64(depth) {
			posted.Add(&entries[tag][0], selectorFor(tag))
			unexpected.Add(&entries[tag][1], peer, tag)
		}
		for i := range uint64(depth) {
			posted.Match(peer, depth-1-i)
			unexpected.Claim(selectorFor(depth - 1 - i))
		}
	}
	fillAndDrainBackwards()
	assert.Zero(t, testing.AllocsPerRun(3, fillAndDrainBackwards))
	assert.Zero(t, posted.Len()+unexpected.Len())
}

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryHeld(t *testing.T) {
	const depth = 300_000
	var q Unexpected[int]
	before := liveHeap()
	for tag := range uint64(depth) {
		q.Add(entry(0), peer, tag)
	}
	q.Claim(Tag(depth))
	assert.Less(t, (liveHeap()-before)/depth, 150, "bytes an entry")

	for range depth {
		q.Claim(Any())
	}
	assert.Less(t, liveHeap()-before, 1<<20, "bytes kept when empty")
	runtime.KeepAlive(&q)
}

func TestRemovedEntriesAreNotKeptAlive(t *testing.T) {
	var q Posted[int]
	e := entry(0)
	gone := weak.Make(e)
	q.Add(entry(0), Any())
	q.Add(e, Any())
	require.True(t, q.Cancel(e))
	runtime.GC()
	assert.Nil(t, gone.Value())
	runtime.KeepAlive(&q)
}

func BenchmarkMatch(b *testing.B) {
	for _, name := range []string{"posted", "unexpected"} {
		for _, depth := range []int{0, 10, 1000, 100_000} {
			b.Run(fmt.Sprintf("%s/depth=%d", name, depth), func(b *testing.B) {
				round, _ := workloads[name](depth)
				repeat(b, 8, round)
				b.ReportAllocs()
				b.ResetTimer()
				repeat(b, b.N, round)
			})
		}
	}
}

// BenchmarkExpectedMessage is all the matching that a message costs when its
// receive comes first.
func BenchmarkExpectedMessage(b *testing.B) {
	var posted Posted[int]
	var unexpected Unexpected[int]
	var e Entry[int]
	for tag := range uint64(b.N) {
		if _, ok := unexpected.Claim(Tag(tag)); !ok {
			posted.Add(&e, Tag(tag))
		}
		posted.Match(peer, tag)
	}
}

// BenchmarkLastFirst posts many receives and matches them in the worst order.
func BenchmarkLastFirst(b *testing.B) {
	for _, depth := range []uint64{10, 1000, 10_000, 100_000} {
		b.Run(fmt.Sprintf("depth=%d", depth), func(b *testing.B) {
			var q Posted[int]
			entries := make([]Entry[int], depth)
			for b.Loop() {
				for tag := range depth {
					q.Add(&entries[tag], Tag(tag))
				}
				for i := range depth {
					q.Match(peer, depth-1-i)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(depth), "ns/message")
		})
	}
}
