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
			q.Add(selectorFor(tag), 0)
		}
		return func() bool {
			tag++
			q.Add(selectorFor(tag), 0)
			_, ok := q.Match(peer, tag)
			return ok
		}, &q.list.steps
	},
	"unexpected": func(depth int) (func() bool, *uint64) {
		var q Unexpected[int]
		var tag uint64
		for ; tag < uint64(depth); tag++ {
			q.Add(peer, tag, 0)
		}
		return func() bool {
			tag++
			q.Add(peer, tag, 0)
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
	q.Add(Tag(9), -1)
	var tickets [peers]Ticket[int]
	for id := range uint64(peers) {
		from := PeerIDFrom(id)
		q.Add(Tag(0).From(from), 0)
		q.Add(Tag(1).From(from), 1)
		tickets[id] = q.Add(Tag(2).From(from), 2)
		q.Add(Masked(4, 4).From(from), 3)
	}
	for id := range uint64(peers) {
		from := PeerIDFrom(id)
		q.Add(Any().From(from), 4)
		matched, _ := q.Match(from, 1)
		require.Equal(t, 1, matched)
		require.True(t, q.Cancel(tickets[id]))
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
		posted.Add(selectorFor(tag), 0)
		unexpected.Add(peer, tag, 0)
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
			q.Add(peer, tag, 0)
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
		q.Add(peer, tag, 0)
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
		q.Add(peer, tag, tag)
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
	fillAndDrainBackwards := func() {
		for tag := range uint64(depth) {
			posted.Add(selectorFor(tag), 0)
			unexpected.Add(peer, tag, 0)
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
	var q Unexpected[*int]
	before := liveHeap()
	for tag := range uint64(depth) {
		q.Add(peer, tag, nil)
	}
	q.Claim(Tag(depth))
	assert.Less(t, (liveHeap()-before)/depth, 150, "bytes an entry")

	for range depth {
		q.Claim(Any())
	}
	assert.Less(t, liveHeap()-before, 4<<20, "bytes kept when empty")
	runtime.KeepAlive(&q)
}

func TestRemovedValuesAreNotKeptAlive(t *testing.T) {
	var q Posted[*[64]byte]
	value := new([64]byte)
	gone := weak.Make(value)
	require.True(t, q.Cancel(q.Add(Any(), value)))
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
	var posted Posted[*testing.B]
	var unexpected Unexpected[*testing.B]
	for tag := range uint64(b.N) {
		if _, ok := unexpected.Claim(Tag(tag)); !ok {
			posted.Add(Tag(tag), b)
		}
		posted.Match(peer, tag)
	}
}

// BenchmarkLastFirst posts many receives and matches them in the worst order.
func BenchmarkLastFirst(b *testing.B) {
	for _, depth := range []uint64{10, 1000, 10_000, 100_000} {
		b.Run(fmt.Sprintf("depth=%d", depth), func(b *testing.B) {
			var q Posted[*testing.B]
			for b.Loop() {
				for tag := range depth {
					q.Add(Tag(tag), b)
				}
				for i := range depth {
					q.Match(peer, depth-1-i)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(depth), "ns/message")
		})
	}
}
