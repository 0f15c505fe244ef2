package schedule

import "slices"

// A builder collects one rank's plan.
type builder struct {
	*Call
	machine *Machine
	// src and dst are the whole of the call's buffers. In place, a Src that lies
	// within Dst is named as that part of Dst, so equal memory has equal spans.
	src, dst Span
	// checked says that the algorithm's first round serves as the agreement
	// check. It must be the same on every rank.
	checked bool

	plan              Plan
	rounds            []Round // of the stream being written
	transfers, locals []Step  // of the round being written
	reserved          int     // elements of scratch
}

func newBuilder(c *Call, m *Machine) *builder {
	src, dst, own := c.Count, c.Count, 0
	switch n := len(m.Hosts); c.Kind {
	case Barrier:
		src, dst = 0, 0
	case AllGather, Gather:
		dst, own = n*c.Count, c.Rank*c.Count
	case ReduceScatter, Scatter:
		src = n * c.Count
	case AllToAll:
		src, dst = n*c.Count, n*c.Count
	case AllToAllV:
		src, dst = sum(c.SrcCounts), sum(c.DstCounts)
	case AllGatherV, GatherV:
		if c.Kind == AllGatherV || c.Rank == c.Root {
			src, dst, own = c.DstCounts[c.Rank], sum(c.DstCounts), sum(c.DstCounts[:c.Rank])
		}
	case ScatterV, ReduceScatterV:
		if c.Kind == ReduceScatterV || c.Rank == c.Root {
			src, dst = sum(c.SrcCounts), c.SrcCounts[c.Rank]
		}
	}
	b := &builder{Call: c, machine: m, src: Span{Src, 0, src}, dst: Span{Dst, 0, dst}}
	if c.Kind == Broadcast || c.InPlace && c.srcWithinDst() {
		b.src = b.dst.part(own, src)
	}
	return b
}

// srcWithinDst reports whether, in place, this rank's Dst holds all its Src.
func (c *Call) srcWithinDst() bool {
	switch c.Kind {
	case ReduceScatter, ReduceScatterV, Scatter, ScatterV:
		return false
	case Reduce, Gather, GatherV:
		return c.Rank == c.Root
	}
	return true
}

// singleRank plans any call for a communicator of one rank.
func (b *builder) singleRank() {
	if !b.InPlace && b.Kind != ExScan {
		b.copy(b.dst, b.src)
	}
}

// add puts a step in the current round.
func (b *builder) add(s Step) {
	if s.To.Area == Scratch {
		b.plan.Scratch = max(b.plan.Scratch, s.To.end())
	}
	if s.Action.Local() {
		b.locals = append(b.locals, s)
	} else {
		b.transfers = append(b.transfers, s)
	}
}

func (b *builder) copy(to, from Span) {
	if to != from && to.Len > 0 {
		b.add(Step{Action: Copy, To: to, A: from})
	}
}

func (b *builder) combine(to, left, right Span) {
	if to.Len > 0 {
		b.add(Step{Action: Combine, To: to, A: left, B: right})
	}
}

// wait ends the current round, if it has a step.
func (b *builder) wait() {
	if len(b.transfers)+len(b.locals) > 0 {
		b.rounds = append(b.rounds, slices.Concat(b.transfers, b.locals))
		b.transfers, b.locals = b.transfers[:0], b.locals[:0]
	}
}

// endStream makes a stream of the rounds so far.
func (b *builder) endStream(channel uint8) {
	b.wait()
	if len(b.rounds) > 0 {
		b.plan.Streams = append(b.plan.Streams, Stream{channel, b.rounds})
		b.rounds = nil
	}
}

func (b *builder) finish() *Plan {
	b.endStream(0)
	if b.OnDevice {
		b.fitToDevice()
	}
	plan := b.plan
	if n := len(b.machine.Hosts); n > 1 && !b.checked {
		check := Round{{Action: Send, Peer: (b.Rank + 1) % n}, {Action: Recv, Peer: (b.Rank + n - 1) % n}}
		plan.Streams = slices.Insert(plan.Streams, 0, Stream{Rounds: []Round{check}})
	}
	return &plan
}

// reserve returns n elements of scratch. They count towards Plan.Scratch only once a step
// writes them.
func (b *builder) reserve(n int) Span {
	s := Span{Scratch, b.reserved, n}
	b.reserved += n
	if n == 0 {
		s.Offset = 0
	}
	return s
}
