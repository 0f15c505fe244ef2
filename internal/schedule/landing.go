package schedule

// maxLanding is the most bytes that may wait in a call's scratch to be reduced. Only on
// device memory do any. It is more than maxScratch, since rounds cost a GPU more.
const maxLanding = 32 << 20

// landingCount returns into how many parts to cut a call that, left whole, would have
// a rank reduce so many elements in one round.
func (c *Call) landingCount(elements int) int {
	if !c.OnDevice || !c.Kind.reduces() {
		return 1
	}
	return max(1, ceilDiv(elements, c.room(maxLanding)))
}

// landsWhole reports whether a message of Count elements can land.
func (c *Call) landsWhole() bool { return c.landingCount(c.Count) == 1 }

// landable returns an AllReduce of one stream that repeats whole on segments, if its
// messages could not land otherwise. Among n ranks none exceeds one part in parts(n).
// It also makes the cuts of [builder.warmCount], which save more than their rounds cost.
func landable(whole method, parts func(n int) int) method {
	count := func(c *Call, n int) int { return c.landingCount(ceilDiv(c.Count, parts(n))) }
	return method{
		can: whole.can,
		build: func(g group) {
			call, src, dst := g.Call, g.src, g.dst
			for at, n := range g.split(max(count(call, g.n), g.warmCount(parts(g.n)))) {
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
