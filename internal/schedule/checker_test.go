package schedule

import (
	"errors"
	"fmt"
	"slices"
)

// A value is a symbolic element. Buffers hold runs of them, so that a check costs
// the same whatever the count.
type value struct {
	// tree identifies the expression. It is 0 for memory that nobody has written.
	tree uint64
	// inputs is a sum with a term for each use of a rank's input.
	inputs uint64
	// shift is the element's place in those inputs, less its place in this buffer.
	shift int
}

// mix is a bijection that scatters bits.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func input(rank int) value { return value{tree: mix(uint64(rank) + 1), inputs: mix(uint64(rank) + 1)} }

func (v value) op(right value) value {
	return value{mix(3*v.tree + mix(right.tree)), v.inputs + right.inputs, v.shift}
}

// A run is like values, from the end of the run before it up to end.
type run struct {
	end int
	value
}

type buffer []run

func (b buffer) find(at int) int {
	i, _ := slices.BinarySearchFunc(b, at+1, func(r run, end int) int { return r.end - end })
	return i
}

func (b buffer) with(r run) buffer {
	if last := len(b) - 1; last >= 0 && b[last].value == r.value {
		b[last].end = r.end
		return b
	}
	return append(b, r)
}

func (b buffer) read(at, n int) (part buffer) {
	for i, done := b.find(at), 0; done < n; i++ {
		r := b[i]
		r.end, r.shift = min(r.end-at, n), r.shift+at
		part, done = part.with(r), r.end
	}
	return part
}

func (b *buffer) write(at int, part buffer) {
	i, j := b.find(at), b.find(at+part[len(part)-1].end)
	runs := make(buffer, 0, 8)
	if at > 0 && (i == 0 || (*b)[i-1].end < at) {
		runs = append(runs, run{at, (*b)[i].value})
	}
	for _, r := range part {
		r.end, r.shift = r.end+at, r.shift-at
		runs = append(runs, r)
	}
	*b = slices.Replace(*b, i, j, runs...)
}

func combine(left, right buffer) (result buffer, err error) {
	for len(left) > 0 {
		l, r := left[0], right[0]
		if l.shift != r.shift {
			return nil, errors.New("combines elements from different places")
		}
		result = result.with(run{min(l.end, r.end), l.op(r.value)})
		if l.end <= r.end {
			left = left[1:]
		}
		if r.end <= l.end {
			right = right[1:]
		}
	}
	return result, nil
}

// A region is where an area lies in a rank's memory.
type region struct{ at, len int }

// A process is one rank in a check.
type process struct {
	call    Call
	plan    *Plan
	regions [3]region
	memory  buffer
}

// newProcess lays out the memory of a call and fills its input.
func newProcess(c Call, n int, plan *Plan) *process {
	src, dst, own := shape(&c, n)
	p := &process{call: c, plan: plan}
	p.regions = [3]region{{0, src}, {src, dst}, {src + dst, plan.Scratch}}
	switch {
	case c.Kind == Broadcast || !c.InPlace || src == 0 || dst == 0:
	case src < dst:
		p.regions[Src].at = src + own
	case src > dst:
		p.regions[Dst].at = own
	default:
		p.regions[Dst].at = 0
	}
	p.memory = buffer{{end: src + dst + plan.Scratch + 1}}
	in := p.regions[Src]
	if c.Kind == Broadcast && c.Rank == c.Root {
		in = p.regions[Dst]
	}
	if in.len > 0 {
		p.memory.write(in.at, buffer{{in.len, input(c.Rank)}})
	}
	return p
}

func (p *process) address(s Span) int { return p.regions[s.Area].at + s.Offset }

func (p *process) load(s Span) (buffer, error) {
	part := p.memory.read(p.address(s), s.Len)
	if slices.ContainsFunc(part, func(r run) bool { return r.tree == 0 }) {
		return nil, errors.New("reads memory that was never written")
	}
	return part, nil
}

// perform carries out a step other than a send.
func (p *process) perform(s *Step, message buffer) (err error) {
	if s.To.Len == 0 {
		return nil
	}
	result := message
	if s.Action != Recv {
		if result, err = p.load(s.A); err != nil {
			return err
		}
	}
	switch s.Action {
	case RecvReduce:
		result, err = combine(message, result)
	case ReduceRecv:
		result, err = combine(result, message)
	case Combine:
		if message, err = p.load(s.B); err == nil {
			result, err = combine(result, message)
		}
	}
	if err == nil {
		p.memory.write(p.address(s.To), result)
	}
	return err
}

// A cursor is a stream's progress.
type cursor struct {
	rank    int
	channel uint8
	rounds  []Round // still to begin
	pending int
}

// An offer is a transfer that has begun.
type offer struct {
	by   *cursor
	step *Step
}

// A route is the series of messages from one rank to another on a channel.
type route uint64

func routeOf(rank, peer int, sends bool, channel uint8) route {
	if !sends {
		rank, peer = peer, rank
	}
	return route(rank)<<32 | route(peer)<<8 | route(channel)
}

// index numbers the routes among n ranks.
func (r route) index(n int) int { return (int(uint8(r))*n+int(r>>32))*n + int(uint32(r)>>8) }

// execute runs all the plans. A send finishes only when its receive has begun.
func execute(ranks []*process) error {
	var all []*cursor
	for rank, p := range ranks {
		for _, s := range p.plan.Streams {
			all = append(all, &cursor{rank: rank, channel: s.Channel, rounds: s.Rounds})
		}
	}
	// The offers that wait on a route are all sends or all receives.
	n, channels := len(ranks), 1
	for _, c := range all {
		channels = max(channels, int(c.channel)+1)
	}
	waiting := make([][]offer, channels*n*n)
	for ready := slices.Clone(all); len(ready) > 0; ready = ready[1:] {
		c := ready[0]
		if len(c.rounds) == 0 {
			continue
		}
		finish := func(c *cursor) {
			if c.pending--; c.pending == 0 {
				ready = append(ready, c)
			}
		}
		round := c.rounds[0]
		c.rounds, c.pending = c.rounds[1:], len(round)
		for i := range round {
			s := &round[i]
			if s.Action.Local() {
				if err := ranks[c.rank].perform(s, nil); err != nil {
					return fmt.Errorf("rank %d: %+v %w", c.rank, *s, err)
				}
				finish(c)
				continue
			}
			key := routeOf(c.rank, s.Peer, s.Action == Send, c.channel).index(n)
			queue := waiting[key]
			if len(queue) == 0 || (queue[0].step.Action == Send) == (s.Action == Send) {
				waiting[key] = append(queue, offer{c, s})
				continue
			}
			send, recv := offer{c, s}, queue[0]
			waiting[key] = slices.Delete(queue, 0, 1)
			if s.Action != Send {
				send, recv = recv, send
			}
			if err := deliver(ranks, send, recv); err != nil {
				return fmt.Errorf("message from rank %d to %d: %w", send.by.rank, recv.by.rank, err)
			}
			finish(send.by)
			finish(recv.by)
		}
	}
	for _, c := range all {
		if c.pending > 0 || len(c.rounds) > 0 {
			return fmt.Errorf("deadlock: rank %d waits on channel %d", c.rank, c.channel)
		}
	}
	return nil
}

func deliver(ranks []*process, send, recv offer) error {
	if send.step.A.Len != recv.step.To.Len {
		return fmt.Errorf("has length %d where %d is expected", send.step.A.Len, recv.step.To.Len)
	}
	message, err := ranks[send.by.rank].load(send.step.A)
	if err != nil {
		return err
	}
	return ranks[recv.by.rank].perform(recv.step, message)
}

// check runs the plans of all ranks, and returns the first fault that it finds.
func check(calls []Call, plans []*Plan) error {
	ranks := make([]*process, len(calls))
	for i := range calls {
		ranks[i] = newProcess(calls[i], len(calls), plans[i])
		if err := ranks[i].obeysRules(len(calls)); err != nil {
			return fmt.Errorf("rank %d: %w", i, err)
		}
	}
	if err := execute(ranks); err != nil {
		return err
	}
	return checkResults(ranks)
}
