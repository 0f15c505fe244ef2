package collectives

import (
	"slices"

	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

// A collective's 32 bits of tag are the low bits of its number, then a channel.
const channelBits = 8

// A stream carries out one stream of a call's plan.
type stream struct {
	call      *call
	tag       uint64
	rounds    []schedule.Round // still to begin
	transfers []transfer       // of the present round
	waiting   int              // for how many of them
}

// A transfer is a step that has been begun.
type transfer struct {
	stream *stream
	step   *schedule.Step // nil once it has finished
}

func (s *stream) start(k *call, plan *schedule.Stream) {
	s.call, s.rounds = k, plan.Rounds
	s.tag = collectiveBit | k.comm.base | uint64(uint32(k.number<<channelBits)|uint32(plan.Channel))
	s.advance()
}

// advance begins rounds until one has to be waited for.
func (s *stream) advance() {
	k := s.call
	for len(s.rounds) > 0 && !k.failed {
		round := s.rounds[0]
		s.rounds = s.rounds[1:]
		s.transfers = slices.Grow(s.transfers[:0], len(round))[:len(round)]
		s.waiting = 1 // so that the round cannot end before all of it has begun
		for i := range round {
			s.transfers[i] = transfer{s, &round[i]}
			s.transfers[i].begin()
		}
		if s.waiting--; s.waiting > 0 {
			return
		}
	}
	k.running--
	k.settle()
}

func (t *transfer) begin() {
	s := t.stream
	c := s.call.comm
	s.waiting++
	s.call.pending++
	conn := c.conn(t.step.Peer)
	if t.step.Action == schedule.Send {
		conn.StartSend(mem.Buffer{}, peer.Envelope{Tag: s.tag}).Observe(t)
	} else {
		c.hub.StartRecv(mem.Buffer{}, tagmatch.Tag(s.tag).From(conn.Peer()), nil).Observe(t)
	}
}

// Completed implements request.Observer.
func (t *transfer) Completed(err error) {
	s, k := t.stream, t.stream.call
	t.step = nil
	k.pending--
	if err != nil {
		k.fail(err)
	}
	switch s.waiting--; {
	case s.waiting > 0:
	case len(s.rounds) == 0 || k.failed:
		s.advance() // which begins nothing
	default:
		w := k.comm.world
		w.ready = append(w.ready, s)
		w.hub.Heat(&w.entry)
	}
}
