package collectives

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// This file has the fast path of a short blocking call. The caller does the plan's steps in a
// plain loop for as long as TrySend and TryRecv succeed, and a stream does any that are left.
// Setting up the stream would add a quarter to the time of a short all-reduce.

// maxShortStep is the most bytes in a step of a short plan.
const maxShortStep = 4 << 10

// isShort reports whether a plan suits the fast path.
func isShort(p *schedule.Plan, a *args) bool {
	// In the V forms, equal signatures do not mean equal lengths, and the stream explains a difference.
	if len(p.Streams) != 1 || a.kind.Variable() {
		return false
	}
	total := 0
	for _, round := range p.Streams[0].Rounds {
		for _, step := range round {
			size := max(step.To.Len, step.A.Len) * a.elem
			total += size
			if size > maxShortStep || total > workPerTurn {
				return false
			}
		}
	}
	return true
}

// putSendsFirst moves each round's sends to its start, so that no receive holds one up.
// The other steps keep their order.
func putSendsFirst(rounds []schedule.Round) {
	for _, round := range rounds {
		slices.SortStableFunc(round, func(a, b schedule.Step) int {
			return cmp.Compare(min(a.Action, schedule.Recv), min(b.Action, schedule.Recv))
		})
	}
}

// A position names a step of a stream.
type position struct{ round, step int }

// runWithoutWaiting begins a call that has no number yet. It reports whether it did all the
// steps, and otherwise returns the position of the first that it did not do.
func (c *Comm) runWithoutWaiting(a *args, p *plan) (next position, finished bool, err error) {
	areas := [...][]byte{schedule.Src: a.src, schedule.Dst: a.dst, schedule.Scratch: c.executor.scratch}
	span := func(s schedule.Span) []byte { return areas[s.Area][s.Offset*a.elem:][:s.Len*a.elem] }
	scope, stream, kernel := c.scopes.collectives, &p.Streams[0], p.checked.kernel
	tag := streamTag(c.executor.begun+1, stream.Channel) | uint64(p.signature.tag)

	for i, round := range stream.Rounds {
		for j := range round {
			step := &round[j]
			switch step.Action {
			case schedule.Copy:
				copy(span(step.To), span(step.A))
				continue
			case schedule.Combine:
				kernel(span(step.To), span(step.A), span(step.B))
				continue
			}
			peer := c.endpoints[step.Peer].Load()
			if peer == nil {
				return position{i, j}, false, nil
			}
			if step.Action == schedule.Send {
				var send worker.Send
				send.To, send.Tag, send.Immediate, send.Buffer = peer, tag, p.signature.immediate, mem.Of(span(step.A))
				if !scope.TrySend(&send) {
					return position{i, j}, false, nil
				}
				continue
			}

			// A message of another call has another tag or immediate data, and is left for the stream to report.
			to := span(step.To)
			data := to
			if step.Action != schedule.Recv {
				c.executor.incoming = atLeast(c.executor.incoming, len(to))
				data = c.executor.incoming[:len(to)]
			}
			var receive worker.Receive
			receive.Selector, receive.Immediate, receive.Buffer = tagmatch.Tag(tag).From(peer.Peer()), p.signature.immediate, mem.Of(data)
			switch status, ok := scope.TryRecv(&receive); {
			case !ok:
				return position{i, j}, false, nil
			case status.Len != len(to):
				return position{}, false, fmt.Errorf("%w: rank %d called %v expecting %d bytes from rank %d, which sent %d",
					ErrMismatch, c.rank, p.signature, len(to), step.Peer, status.Len)
			case len(to) == 0:
			case step.Action == schedule.RecvReduce:
				kernel(to, data, span(step.A))
			case step.Action == schedule.ReduceRecv:
				kernel(to, span(step.A), data)
			}
		}
	}
	return position{}, true, nil
}
