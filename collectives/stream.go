package collectives

import (
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/internal/memcopy"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A collective's 32 bits of tag are the low bits of its number, then a channel.
const channelBits = 8

// A stream carries out one stream of a call's plan.
type stream struct {
	call   *call
	tag    uint64
	rounds []schedule.Round // still to begin
	skip   int              // steps of the first of those that a dash has done

	// The present round.
	transfers []transfer
	waiting   int             // for so many transfers
	local     []schedule.Step // still to do
	done      int             // bytes of the first of those
	busy      bool            // resume is running or due, and will see the round's end
}

// A transfer is a send or receive that has been begun.
type transfer struct {
	stream *stream
	step   *schedule.Step // nil once it has finished
	cut    *fragments     // nil until it has received part of an element; kept for later rounds
}

func (s *stream) prepare(k *call, plan *schedule.Stream) {
	s.call, s.rounds, s.busy = k, plan.Rounds, true
	s.tag = k.comm.streamTag(k.number, plan.Channel)
}

func (c *Comm) streamTag(call uint64, channel uint8) uint64 {
	return collectiveBit | c.base | uint64(uint32(call<<channelBits)|uint32(channel))
}

// resume goes on until the stream ends, has to wait for a transfer, or has done
// enough local work that the links should have a turn.
func (s *stream) resume() {
	k := s.call
	for budget := tl.MaxCopy; !k.failed; {
		for len(s.local) > 0 {
			if budget <= 0 {
				s.requeue()
				return
			}
			budget -= s.work()
		}
		if s.waiting > 0 {
			s.busy = false
			return
		}
		if len(s.rounds) == 0 {
			break
		}
		s.beginRound()
	}
	k.running--
	k.settle()
}

func (s *stream) requeue() {
	s.busy = true
	s.call.comm.world.requeue(s)
}

func (s *stream) beginRound() {
	steps := s.nextRound()
	for i := range s.transfers {
		t := &s.transfers[i]
		t.stream, t.step = s, &steps[i]
		t.begin()
	}
}

// nextRound moves on a round, and returns the transfers that are to be begun.
func (s *stream) nextRound() []schedule.Step {
	round, n := s.rounds[0][s.skip:], 0
	for n < len(round) && !round[n].Action.Local() {
		n++
	}
	s.rounds, s.skip, s.local, s.waiting = s.rounds[1:], 0, round[n:], n
	s.call.pending += n
	s.transfers = slices.Grow(s.transfers[:0], n)[:n]
	return round[:n]
}

// work does part of the next local step, and returns how many bytes that was.
func (s *stream) work() int {
	k, step := s.call, &s.local[0]
	to := k.span(step.To)[s.done:]
	n := min(len(to), tl.MaxCopy)
	if step.Action == schedule.Copy {
		memcopy.Part(to, k.span(step.A)[s.done:][:n], len(k.area(step.To.Area)))
	} else {
		if n < len(to) { // an operator takes whole elements
			n = max(n-n%k.elem, k.elem)
		}
		k.kernel(to[:n], k.span(step.A)[s.done:][:n], k.span(step.B)[s.done:][:n])
	}
	if s.done += n; n == len(to) {
		s.local, s.done = s.local[1:], 0
	}
	return n
}

func (t *transfer) begin() {
	s, step := t.stream, t.step
	k, c := s.call, s.call.comm
	conn := c.conn(step.Peer)
	if step.Action == schedule.Send {
		if data, stamp := k.span(step.A), wire.Stamp(k.signature); conn.SendNow(data, s.tag, stamp) {
			t.finish()
		} else {
			conn.StartSend(mem.Of(data), peer.Envelope{Tag: s.tag, Stamp: stamp}).Observe(t)
		}
		return
	}
	var guard peer.Guard = t
	if step.Action != schedule.Recv {
		guard = folding{t}
	}
	conn.StartGuarded(mem.Of(k.span(step.To)), s.tag, guard).Observe(t)
	if c.left != nil {
		c.postedNamed(step.Peer)
	}
}

// Admit implements peer.Guard.
func (t *transfer) Admit(stamp wire.Stamp, size int) error {
	k, step := t.stream.call, t.step
	if signature(stamp) != k.signature {
		return k.mismatch(step.Peer, signature(stamp))
	}
	if size != step.To.Len*k.elem {
		return fmt.Errorf("%w: rank %d called %v expecting %d elements from rank %d, which called it sending %d",
			ErrMismatch, k.comm.rank, k.signature, step.To.Len, step.Peer, size/k.elem)
	}
	return nil
}

// Whole implements peer.Partial.
func (t *transfer) Whole() int { return len(t.stream.call.area(t.step.To.Area)) }

// A folding is a receive that reduces each piece where it lies.
type folding struct{ *transfer }

// Consume implements tl.Sink.
func (f folding) Consume(offset int, data []byte) {
	size := f.stream.call.elem
	if size&(size-1) == 0 && (offset|len(data))&(size-1) == 0 { // whole elements, as numbers always are
		f.reduce(offset, data)
		return
	}
	if f.cut == nil {
		f.cut = new(fragments)
	}
	f.cut.consume(f, size, offset, data)
}

// reduce takes whole elements.
func (f folding) reduce(offset int, data []byte) {
	k, step := f.stream.call, f.step
	takeIn(step.Action, k.kernel, k.span(step.To)[offset:][:len(data)], k.span(step.A)[offset:][:len(data)], data)
}

func (t *transfer) finish() {
	t.step = nil
	t.stream.waiting--
	t.stream.call.pending--
}

// Completed implements request.Observer.
func (t *transfer) Completed(err error) {
	s, k := t.stream, t.stream.call
	t.finish()
	if err != nil {
		k.fail(err)
	}
	switch {
	case k.failed:
		k.settle()
	case s.waiting > 0 || s.busy:
	case len(s.rounds) == 0:
		s.resume() // which begins nothing
	default:
		s.requeue()
	}
}
