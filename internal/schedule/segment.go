package schedule

import (
	"iter"
	"slices"
)

// maxScratch is the most scratch space that a plan may use, in bytes.
const maxScratch = 16 << 20

// elements returns how many elements fit in the given bytes, and at least one.
func (c *Call) elements(bytes int) int { return max(1, bytes/max(1, c.ElemSize)) }

// segmentCount returns the fewest segments of Count such that the given number of copies of
// one fit in scratch, and one is within maxBuffered.
func (c *Call) segmentCount(copies int) int {
	if copies == 0 {
		return c.bufferedCount(c.Count)
	}
	return max(1, ceilDiv(c.Count, c.elements(maxScratch/copies)))
}

// shardedCount is segmentCount for an algorithm in which each of n ranks keeps the other
// ranks' values for its own shard of a segment, the given number of times.
func (c *Call) shardedCount(n, times int) int { return ceilDiv(c.segmentCount(times*(n-1)), n) }

// cacheSegments returns into how many segments to cut an AllReduce whose longest message is
// 1/parts of the data, so that what a rank has reduced is still in its cache when it sends
// that on. It does not cut between hosts, where more rounds would leave the network idle, or
// on crowded cores, where each round waits for every rank to be scheduled.
func (b *builder) cacheSegments(parts int) int {
	const message, most = 1 << 20, 256
	if b.OnDevice || parts == 1 || slices.Max(b.machine.Hosts) > 0 || b.machine.Crowding > 1 {
		return 1
	}
	return min(ceilDiv(ceilDiv(b.Count, parts), b.elements(message)), most)
}

// segments yields segments of which so many copies fit in scratch.
func (b *builder) segments(copies int) iter.Seq2[int, int] { return b.split(b.segmentCount(copies)) }

// split cuts Count into k segments and yields the offset and length of each. After
// each it ends the round and frees what was reserved.
func (b *builder) split(k int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		whole, reserved := Span{Len: b.Count}, b.reserved
		for i := range k {
			s := whole.share(i, k)
			if !yield(s.Offset, s.Len) {
				return
			}
			b.wait()
			b.reserved = reserved
		}
	}
}

// pieces returns the number of pieces in which count elements go down a pipeline
// with so many relays between its ends. More pieces fill it sooner, but each costs
// about as much as pieceCost bytes, so the best number is a square root.
func (c *Call) pieces(count, relays int) int {
	const most = 128
	pieceCost := 16 << 10
	if c.OnDevice {
		pieceCost = 512 << 10
	}
	k := 1
	for k < most && k*k < relays*(count/c.elements(pieceCost)) {
		k++
	}
	return k
}
