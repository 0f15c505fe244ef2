package schedule

// maxBuffered is the most bytes of received messages that may wait in scratch to be reduced.
// Only calls on device memory buffer any. It is more than maxScratch, since extra rounds cost
// more on a GPU.
const maxBuffered = 32 << 20

// bufferedCount returns into how many parts to cut a call so that no rank buffers more than
// maxBuffered. Uncut, a rank would reduce the given number of elements in one round.
func (c *Call) bufferedCount(elements int) int {
	if !c.OnDevice || !c.Kind.reduces() {
		return 1
	}
	return max(1, ceilDiv(elements, c.elements(maxBuffered)))
}

// fitsBuffer reports whether a message of Count elements is within maxBuffered.
func (c *Call) fitsBuffer() bool { return c.bufferedCount(c.Count) == 1 }

// inSegments returns an AllReduce method that runs whole, which has one stream, once for each
// segment of the data. It cuts so that messages are within maxBuffered, given that among n
// ranks no message exceeds 1/parts(n) of the data. It also makes the cuts of
// [builder.cacheSegments], which save more than their extra rounds cost.
func inSegments(whole method, parts func(n int) int) method {
	count := func(c *Call, n int) int { return c.bufferedCount(ceilDiv(c.Count, parts(n))) }
	return method{
		can: whole.can,
		build: func(g group) {
			call, src, dst := g.Call, g.src, g.dst
			for at, n := range g.split(max(count(call, g.n), g.cacheSegments(parts(g.n)))) {
				segment := *call
				segment.Count = n
				g.Call, g.src, g.dst = &segment, src.part(at, n), dst.part(at, n)
				whole.build(g)
			}
			g.Call, g.src, g.dst = call, src, dst
		},
		cost: func(m *model, bytes int64) nanos {
			k := count(m.call, m.n)
			each := whole.cost(m, bytes/int64(k))
			if each == never {
				return never
			}
			return nanos(k) * each
		},
	}
}

// The arguments of landable.
func uncut(int) int       { return 1 }
func cutByRank(n int) int { return n }

func cutInHalfUnlessFolded(n int) int {
	if fold(n, 0).pairs > 0 {
		return 1
	}
	return 2
}
