package schedule

import "slices"

// stageSize is the most bytes of an operand that come to the host at a time.
const stageSize = 1 << 20

// fitToDevice rewrites the plan for a call on device memory, as [Plan] describes.
// No message changes.
func (b *builder) fitToDevice() {
	streams := b.plan.Streams
	b.plan.Streams = nil
	for _, stream := range streams {
		// Streams run side by side, so each has scratch of its own.
		b.reserved = b.plan.Scratch
		stage := b.reserveStage(stream)
		for _, round := range stream.Rounds {
			b.fitRound(round, stage)
		}
		b.endStream(stream.Channel)
	}
}

// reserveStage returns room for the two operands of a reduction on the host.
func (b *builder) reserveStage(stream Stream) Span {
	longest := 0
	if b.plan.HostScratch {
		for _, s := range slices.Concat(stream.Rounds...) {
			longest = max(longest, s.To.Len)
		}
	}
	return b.reserve(2 * min(longest, b.elements(stageSize)))
}

// fitRound splits each reducing receive of a round into a plain receive into a buffer, and a
// Combine in the round that follows.
func (b *builder) fitRound(round Round, stage Span) {
	reserved := b.reserved
	var reductions []Step
	for _, s := range round {
		switch s.Action {
		case RecvReduce, ReduceRecv:
			receiveBuffer := b.receiveBuffer(s)
			b.add(Step{Action: Recv, Peer: s.Peer, To: receiveBuffer})
			reduction := Step{To: s.To, A: receiveBuffer, B: s.A}
			if s.Action == ReduceRecv {
				reduction.A, reduction.B = s.A, receiveBuffer
			}
			reductions = append(reductions, reduction)
		case Combine:
			b.combineStaged(s, stage)
		default:
			b.add(s)
		}
	}
	b.wait()
	for _, s := range reductions {
		b.combineStaged(s, stage)
	}
	b.wait()
	b.reserved = reserved
}

// receiveBuffer returns where a reducing receive's message waits to be reduced. That is the
// result's own span, unless that may hold the other operand or is on the device while the host
// reduces.
func (b *builder) receiveBuffer(s Step) Span {
	mayCoincide := s.To == s.A || b.InPlace && s.To.Area == Dst && s.A.Area == Src
	if mayCoincide || b.plan.HostScratch && s.To.Area != Scratch {
		return b.reserve(s.To.Len)
	}
	return s.To
}

// combineStaged adds a Combine. If that is for the host, what lies on the device
// passes through stage, a piece at a time.
func (b *builder) combineStaged(s Step, stage Span) {
	if !b.plan.HostScratch {
		b.combine(s.To, s.A, s.B)
		return
	}
	size := stage.Len / 2
	for at := 0; at < s.To.Len; at += size {
		n := min(size, s.To.Len-at)
		onHost := func(whole Span, half int) Span {
			if whole.Area == Scratch {
				return whole.part(at, n)
			}
			return stage.part(half*size, n)
		}
		to, left, right := onHost(s.To, 0), onHost(s.A, 0), onHost(s.B, 1)
		b.copy(left, s.A.part(at, n))
		b.copy(right, s.B.part(at, n))
		b.combine(to, left, right)
		b.copy(s.To.part(at, n), to)
	}
}
