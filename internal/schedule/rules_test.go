package schedule

import (
	"errors"
	"fmt"
	"slices"
)

// An access is a use of memory. Those with different owners may be simultaneous.
type access struct {
	from, to int
	owner    int
	writes   bool
}

// operands returns the spans that a step uses, and how many of the first it writes.
func operands(s *Step) (spans [3]Span, n, written int) {
	switch s.Action {
	case Send:
		return [3]Span{s.A}, 1, 0
	case Recv:
		return [3]Span{s.To}, 1, 1
	case Combine:
		return [3]Span{s.To, s.A, s.B}, 3, 1
	}
	return [3]Span{s.To, s.A}, 2, 1
}

// conflict reports whether one owner writes what another uses.
func conflict(accesses []access) bool {
	slices.SortFunc(accesses, func(a, b access) int { return a.from - b.from })
	// Of accesses that have begun, only the furthest write and the furthest reads of
	// two owners can matter to a later one.
	var write, read, otherRead access
	for _, a := range accesses {
		meets := func(b access) bool { return b.to > a.from && b.owner != a.owner }
		switch {
		case meets(write) || a.writes && (meets(read) || meets(otherRead)):
			return true
		case a.writes:
			if a.to > write.to {
				write = a
			}
		case a.to > read.to:
			if a.owner != read.owner {
				otherRead = read
			}
			read = a
		case a.to > otherRead.to && a.owner != read.owner:
			otherRead = a
		}
	}
	return false
}

// obeysRules checks what can be seen in one plan alone.
func (p *process) obeysRules(n int) error {
	var inPlan, inRound []access
	for i, stream := range p.plan.Streams {
		for _, round := range stream.Rounds {
			if len(round) == 0 {
				return errors.New("a round is empty")
			}
			inRound = inRound[:0]
			for j := range round {
				s, owner := &round[j], j
				if s.Action.Local() {
					owner = -1
				} else if j > 0 && round[j-1].Action.Local() {
					return errors.New("a transfer follows a local step")
				}
				if err := p.checkStep(s, n); err != nil {
					return fmt.Errorf("%+v %w", *s, err)
				}
				spans, used, written := operands(s)
				for k, span := range spans[:used] {
					if at := p.address(span); span.Len > 0 {
						inRound = append(inRound, access{at, at + span.Len, owner, k < written})
					}
				}
			}
			if !round[0].Action.Local() && conflict(inRound) {
				return errors.New("steps of a round share memory")
			}
			if len(p.plan.Streams) > 1 {
				for _, a := range inRound {
					a.owner = i
					inPlan = append(inPlan, a)
				}
			}
		}
	}
	if slices.ContainsFunc(inPlan, func(a access) bool { return a.owner != inPlan[0].owner }) && conflict(inPlan) {
		return errors.New("streams share memory")
	}
	allowed := maxScratch
	if p.call.Kind == AllToAllV && p.call.InPlace {
		allowed = max(allowed, 2*slices.Max(p.call.DstCounts)*p.call.ElemSize)
	}
	if p.call.OnDevice {
		allowed += maxBuffered + 2*stageSize*len(p.plan.Streams)
	}
	if p.plan.Scratch*p.call.ElemSize > allowed {
		return fmt.Errorf("too much scratch: %d elements", p.plan.Scratch)
	}
	return p.checksAgreement(n)
}

func (p *process) checkStep(s *Step, n int) error {
	if !s.Action.Local() && (s.Peer < 0 || s.Peer >= n || s.Peer == p.call.Rank) {
		return errors.New("has a bad peer")
	}
	spans, used, written := operands(s)
	for i, span := range spans[:used] {
		apart := p.address(span) - p.address(s.To)
		switch {
		case span.Len != spans[0].Len:
			return errors.New("has unequal lengths")
		case span.Offset < 0 || span.Len < 0 || span.end() > p.regions[span.Area].len:
			return errors.New("is out of bounds")
		case p.call.OnDevice && (s.Action == RecvReduce || s.Action == ReduceRecv):
			return errors.New("reduces a message on a device")
		case p.plan.HostScratch && s.Action == Combine && span.Area != Scratch:
			return errors.New("has the host reduce device memory")
		case span.Len == 0:
		case i < written && (span.Area == Src || p.call.Kind == Broadcast && p.call.Rank == p.call.Root):
			return errors.New("writes the input")
		case written > 0 && i > 0 && max(apart, -apart) < span.Len && (apart != 0 || s.Action == Copy):
			return errors.New("overlaps itself")
		}
	}
	return nil
}

// checksAgreement looks for both halves of the agreement check. The first send and
// the first receive between two ranks pair up, and streams start in order, so it is
// enough that they are in the first round.
func (p *process) checksAgreement(n int) error {
	if n == 1 {
		return nil
	}
	if len(p.plan.Streams) > 0 && p.plan.Streams[0].Channel == 0 {
		sends, receives := false, false
		for _, s := range p.plan.Streams[0].Rounds[0] {
			sends = sends || s.Action == Send && s.Peer == (p.call.Rank+1)%n
			receives = receives || s.Action != Send && !s.Action.Local() && s.Peer == (p.call.Rank+n-1)%n
		}
		if sends && receives {
			return nil
		}
	}
	return errors.New("no agreement check")
}
