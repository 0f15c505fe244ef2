package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

const (
	// Rounds that stop a rank for long have a short liveness limit.
	shortLiveness = 500 * time.Millisecond
	longLiveness  = 30 * time.Second
	// steps is how many operations a communicator must get through.
	steps = 12
)

// A phase is a part of a rank's life.
type phase string

const (
	joining   phase = "start-up"
	working   phase = "traffic"
	shrinking phase = "Shrink"
	closing   phase = "Close"
)

var phases = []phase{joining, working, shrinking, closing}

// A harm is what a strike does to its rank.
type harm string

const (
	kill   harm = "kill"
	pause  harm = "pause"  // stop for much less than the liveness limit
	lapse  harm = "lapse"  // stop for about the limit, or a few times that
	freeze harm = "freeze" // stop until all the others have finished
)

var harms = []harm{kill, pause, lapse, freeze}

// A strike is due when its rank first enters a phase.
type strike struct {
	Harm   harm
	Phase  phase
	Step   int           // of the traffic
	Delay  time.Duration // from then
	Length time.Duration // of a pause or a lapse
}

// A plan is all that a seed fixes about a round.
type plan struct {
	Seed     uint64
	Size     int
	Liveness time.Duration
	Settings []string // as in the environment
	Alloc    bool     // buffers come from mem.Alloc
	Strikes  map[int]strike
	Patience time.Duration // how long the round may go without progress
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// newPlan draws a plan. An empty lane is drawn too.
func newPlan(seed uint64, lane string, patience time.Duration) plan {
	r := rand.New(rand.NewPCG(seed, 0))
	p := plan{Seed: seed, Size: 3 + r.IntN(4), Liveness: longLiveness, Alloc: r.IntN(2) == 0, Strikes: map[int]strike{}, Patience: patience}
	if drawn := pick(r, "shm", "tcp"); lane == "" {
		lane = drawn
	}
	for i, rank := range r.Perm(p.Size)[:1+r.IntN(min(3, p.Size-1))] {
		s := newStrike(r, i == 0)
		if s.Harm != kill {
			p.Liveness = shortLiveness
		}
		p.Strikes[rank] = s
	}
	p.Settings = []string{
		"TAGWIRE_LANES=" + lane,
		"TAGWIRE_LIVENESS=" + p.Liveness.String(),
		"TAGWIRE_CONNECT_TIMEOUT=" + min(10*p.Liveness, longLiveness).String(),
		"TAGWIRE_EAGER_LIMIT=" + pick(r, "auto", "auto", "0", "1k"),
		"TAGWIRE_RENDEZVOUS=" + pick(r, "auto", "pieces", "read", "write"),
		"TAGWIRE_PIECE_SIZE=" + pick(r, "auto", "auto", "4k"),
		"TAGWIRE_UNEXPECTED_LIMIT=" + pick(r, "64M", "64M", "64k", "0"),
		"TAGWIRE_SPIN=" + pick(r, "auto", "0", "20us"),
		"GOMAXPROCS=" + pick(r, "1", "2"),
	}
	return p
}

// newStrike draws a strike. Only one that follows another can expect a Shrink.
func newStrike(r *rand.Rand, first bool) strike {
	s := strike{
		Harm:  pick(r, kill, kill, kill, kill, kill, pause, lapse, freeze),
		Phase: pick(r, joining, working, working, working, working, working, closing),
		Step:  r.IntN(steps),
		Delay: time.Duration(r.Int64N(int64(2*time.Millisecond)) >> r.IntN(8)),
	}
	if !first && r.IntN(2) == 0 {
		s.Phase = shrinking
	}
	if s.Phase == joining {
		s.Delay *= 16
		if s.Harm == freeze { // start-up waits for a live rank as long as its context lets it
			s.Harm = lapse
		}
	}
	switch length := time.Duration(r.Int64N(int64(shortLiveness))); s.Harm {
	case pause:
		s.Length = length / 4
	case lapse:
		s.Length = shortLiveness*3/4 + length*pick[time.Duration](r, 1, 3)
	}
	return s
}

func (p plan) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d ranks, mem.Alloc %v, %s", p.Size, p.Alloc, strings.Join(p.Settings, " "))
	for rank := range p.Size {
		if s, struck := p.Strikes[rank]; struck {
			fmt.Fprintf(&b, "\nrank %d: %+v", rank, s)
		}
	}
	return b.String()
}
