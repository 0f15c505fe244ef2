package collectives

import (
	"cmp"
	"slices"

	"github.com/tagwire/tagwire/internal/reduce"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/wire"
)

// A short blocking collective spends more time on keeping track of its steps than on
// doing them. So it first dashes: it does them one after another, keeping the lock and no
// record, for as long as none has to wait. What is left, if anything, becomes a call.

// maxDashed is the most bytes in a step of a plan that may be dashed.
const maxDashed = 4 << 10

// A position is how far a stream has got.
type position struct{ round, step int }

// readyToDash reports whether a plan may be dashed. If so it puts each round's sends
// first, so that no receive holds one up.
func readyToDash(p *schedule.Plan, elem int) bool {
	if len(p.Streams) != 1 {
		return false
	}
	long := func(s schedule.Step) bool { return max(s.To.Len, s.A.Len)*elem > maxDashed }
	rounds := p.Streams[0].Rounds
	if slices.ContainsFunc(rounds, func(r schedule.Round) bool { return slices.ContainsFunc(r, long) }) {
		return false
	}
	for _, round := range rounds {
		slices.SortStableFunc(round, func(a, b schedule.Step) int {
			return cmp.Compare(min(a.Action, schedule.Recv), min(b.Action, schedule.Recv))
		})
	}
	return true
}

// mayDash reports whether a valid call has such a plan, and nothing else to mind.
func (c *Comm) mayDash(a *args) bool {
	return a.plan != nil && a.plan.dashes && len(c.calls.active) == 0 && a.average == 0 && a.staged.Len() == 0 &&
		c.refusal == nil && c.failure == nil
}

// dash reports whether it has done the whole call. Otherwise it notes in a how far it got.
func (c *Comm) dash(a *args) bool {
	cs, p := &c.calls, a.plan
	if need := p.Scratch * a.elem; need > len(cs.scratch) {
		cs.scratch = make([]byte, max(need, minScratch))
	}
	areas := [...][]byte{schedule.Src: a.src, schedule.Dst: a.dst, schedule.Scratch: cs.scratch}
	span := func(s schedule.Span) []byte { return areas[s.Area][s.Offset*a.elem:][:s.Len*a.elem] }
	stream := &p.Streams[0]
	tag, stamp := c.streamTag(cs.begun+1, stream.Channel), wire.Stamp(p.signature)

	for i, round := range stream.Rounds {
		for j := range round {
			done := true
			switch step := &round[j]; step.Action {
			case schedule.Send:
				done = c.conn(step.Peer).SendNow(span(step.A), tag, stamp)
			case schedule.Copy:
				copy(span(step.To), span(step.A))
			case schedule.Combine:
				a.kernel(span(step.To), span(step.A), span(step.B))
			default:
				var data []byte
				conn, to := c.conn(step.Peer), span(step.To)
				if data, done = conn.Peek(tag, stamp, len(to)); done {
					takeIn(step.Action, a.kernel, to, span(step.A), data)
					conn.Drop(len(to))
				}
			}
			if !done {
				a.dashed = position{i, j}
				return false
			}
		}
	}
	cs.begun++
	cs.last = p.signature
	return true
}

// takeIn does with the data of a message what a receiving step says.
func takeIn(action schedule.Action, kernel reduce.Kernel, to, own, data []byte) {
	switch {
	case len(data) == 0:
	case action == schedule.RecvReduce:
		kernel(to, data, own)
	case action == schedule.ReduceRecv:
		kernel(to, own, data)
	default:
		copy(to, data)
	}
}
