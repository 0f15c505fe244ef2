package main

import (
	"cmp"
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
	growing   phase = "Grow"
	closing   phase = "Close"
)

var phases = []phase{joining, working, shrinking, growing, closing}

// A harm is what a strike does to its rank.
type harm string

const (
	kill   harm = "kill"
	pause  harm = "pause"  // stop for much less than the liveness limit
	lapse  harm = "lapse"  // stop for about the limit, or a few times that
	freeze harm = "freeze" // stop until all the others have finished

	reset     harm = "reset"     // reset its TCP connections, once or many times
	linkDown  harm = "link down" // take one of its host's two links down for a while
	outage    harm = "outage"    // take both down, for much less than the liveness limit
	blackout  harm = "blackout"  // take both down for about the limit, or a few times that
	partition harm = "partition" // take both down for good
)

var harms = []harm{kill, pause, lapse, freeze, reset, linkDown, outage, blackout, partition}

func (h harm) stops() bool { return h == pause || h == lapse || h == freeze }

func (h harm) cutsLinks() bool {
	return h == linkDown || h == outage || h == blackout || h == partition
}

// A strike is due when its rank first enters a phase.
type strike struct {
	Harm   harm
	Phase  phase
	Step   int             // of the traffic
	Delay  time.Duration   // from then
	Length time.Duration   // of a stop or a cut that ends by itself
	Gaps   []time.Duration // before each reset
	Links  []int           // those that are cut
	Silent bool            // they lose packets, while the host's interfaces stay up
}

// A plan is all that a seed fixes about a round.
type plan struct {
	Seed     uint64
	Size     int
	Liveness time.Duration
	Settings []string // as in the environment
	Alloc    bool     // buffers come from mem.Alloc
	Hosts    []int    // by rank; nil if the round needs no network namespaces
	Replace  bool     // the survivors of the first Shrink call Grow
	Strikes  map[int]strike
	Patience time.Duration // how long the round may go without progress
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// newPlan draws a plan.
func newPlan(seed uint64, o options) plan {
	r := rand.New(rand.NewPCG(seed, 0))
	p := plan{Seed: seed, Size: 3 + r.IntN(4), Liveness: longLiveness, Alloc: r.IntN(2) == 0, Strikes: map[int]strike{}, Patience: o.patience}
	if r.IntN(100) < o.network && crossesHosts(o.lane) {
		p.drawNetwork(r, o.lane)
	} else {
		p.drawOneHost(r, o.lane)
	}
	if p.Liveness == longLiveness && r.IntN(2) == 0 {
		p.drawReplacement(r)
	}
	p.Settings = append(p.Settings,
		"TAGWIRE_LIVENESS="+p.Liveness.String(),
		"TAGWIRE_CONNECT_TIMEOUT="+p.connectTimeout().String(),
		"TAGWIRE_EAGER_LIMIT="+pick(r, "auto", "auto", "0", "1k"),
		"TAGWIRE_RENDEZVOUS="+pick(r, "auto", "pieces", "read", "write"),
		"TAGWIRE_PIECE_SIZE="+pick(r, "auto", "auto", "4k"),
		"TAGWIRE_UNEXPECTED_LIMIT="+pick(r, "64M", "64M", "64k", "0"),
		"TAGWIRE_SPIN="+pick(r, "auto", "0", "20us"),
		"GOMAXPROCS="+pick(r, "1", "2"),
	)
	return p
}

func (p plan) connectTimeout() time.Duration {
	if p.Liveness == longLiveness {
		return longLiveness
	}
	return 10 * shortLiveness
}

// drawOneHost draws a round on loopback. An empty lane is drawn too.
func (p *plan) drawOneHost(r *rand.Rand, lane string) {
	p.Settings = []string{"TAGWIRE_LANES=" + cmp.Or(lane, pick(r, "shm", "tcp"))}
	for i, rank := range r.Perm(p.Size)[:1+r.IntN(min(3, p.Size-1))] {
		s := newStrike(r, i == 0)
		if s.Harm != kill {
			p.Liveness = shortLiveness
		}
		p.Strikes[rank] = s
	}
}

// drawReplacement has dead ranks replaced. In some rounds an old rank or the first newcomer dies meanwhile.
func (p *plan) drawReplacement(r *rand.Rand) {
	p.Replace = true
	for rank, s := range p.Strikes {
		s.Silent = s.Harm.cutsLinks() // a new worker does not use an interface that is down when it starts
		p.Strikes[rank] = s
	}
	victim := pick(r, p.Size, r.IntN(p.Size))
	if _, struck := p.Strikes[victim]; !struck && r.IntN(2) == 0 {
		p.Strikes[victim] = strike{Harm: kill, Phase: growing, Delay: 64 * drawDelay(r)}
	}
}

func drawDelay(r *rand.Rand) time.Duration {
	return time.Duration(r.Int64N(int64(2*time.Millisecond)) >> r.IntN(8))
}

// newStrike draws a strike. Only one that follows another can expect a Shrink.
func newStrike(r *rand.Rand, first bool) strike {
	s := strike{
		Harm:  pick(r, kill, kill, kill, kill, kill, pause, lapse, freeze),
		Phase: pick(r, joining, working, working, working, working, working, closing),
		Step:  r.IntN(steps),
		Delay: drawDelay(r),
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
	fmt.Fprintf(&b, "%d ranks, mem.Alloc %v, replacements %v, %s", p.Size, p.Alloc, p.Replace, strings.Join(p.Settings, " "))
	if p.Hosts != nil {
		fmt.Fprint(&b, "\non hosts ", p.Hosts)
	}
	for rank := range p.Size + 1 {
		if s, struck := p.Strikes[rank]; struck {
			fmt.Fprintf(&b, "\nrank %d: %+v", rank, s)
		}
	}
	return b.String()
}
