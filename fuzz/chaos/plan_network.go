package main

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	// cutLiveness is the limit of rounds in which some host is given up for its silence.
	cutLiveness = time.Second
	// failoverTime is enough for traffic to leave a link that has fallen silent.
	failoverTime = 2 * time.Second

	onQUIC     = "TAGWIRE_LANES=quic"
	withoutTLS = "TAGWIRE_ENCRYPT=off"
	withRails  = "TAGWIRE_PATHS=2"
)

// crossesHosts reports whether a value of -lane allows a round on several hosts.
func crossesHosts(lane string) bool {
	return lane == "" || strings.Contains(lane, "tcp") || strings.Contains(lane, "quic")
}

// drawNetwork draws a round on two or three hosts. An empty lane is drawn too.
func (p *plan) drawNetwork(r *rand.Rand, lane string) {
	hosts := 2 + r.IntN(2)
	for _, i := range r.Perm(p.Size) {
		p.Hosts = append(p.Hosts, i%hosts)
	}
	lane = cmp.Or(lane, pick(r, "tcp", "tcp", "shm,tcp", "tcp,quic", "quic"))
	p.Settings = []string{"TAGWIRE_LANES=" + lane}
	hasTCP := strings.Contains(lane, "tcp")
	if hasTCP && r.IntN(2) == 0 {
		p.Settings = append(p.Settings, withoutTLS)
	}
	if hasTCP && r.IntN(2) == 0 {
		p.Settings = append(p.Settings, withRails, "TAGWIRE_STREAMS="+pick(r, "1", "2"))
	}

	// The first strike is the worst. The others must do no harm, whatever the liveness limit.
	first, others := pick(r, reset, linkDown, outage, kill, kill, blackout, partition), []harm{reset, reset, linkDown, outage}
	if !hasTCP {
		others = []harm{linkDown, outage}
		if first == reset {
			first = linkDown
		}
	}
	ranks := r.Perm(p.Size)[:1+r.IntN(3)]
	// Only silence tells of a death on another host, if the lane is quic.
	if first == blackout || first == partition || first == kill && strings.Contains(lane, "quic") {
		p.Liveness, others = cutLiveness, []harm{reset}
		if !hasTCP {
			ranks = ranks[:1]
		}
	}
	p.Strikes[ranks[0]] = newNetworkStrike(r, first)
	for _, rank := range ranks[1:] {
		s := newNetworkStrike(r, pick(r, others...))
		if first == kill && r.IntN(2) == 0 {
			s.Phase = pick(r, shrinking, growing)
		}
		p.Strikes[rank] = s
	}
}

func newNetworkStrike(r *rand.Rand, h harm) strike {
	s := strike{Harm: h, Phase: pick(r, working, working, working, working, working, closing), Step: r.IntN(steps), Delay: drawDelay(r)}
	if h.cutsLinks() {
		s.Links, s.Silent = []int{0, 1}, r.IntN(2) == 0
	}
	switch share := r.Float64(); h {
	case reset:
		s.Phase = pick(r, s.Phase, s.Phase, s.Phase, joining)
		for range 1 + r.IntN(pick(r, 3, 40)) {
			s.Gaps = append(s.Gaps, 8*drawDelay(r)) // some fall in the handshakes that follow a reset
		}
	case linkDown:
		s.Links, s.Length = []int{pick(r, 0, 0, 1)}, pick(r, failoverTime, time.Duration(share*float64(failoverTime)))
	case outage:
		s.Length = time.Duration(share * share * float64(failoverTime))
	case blackout:
		s.Length = time.Duration((0.75 + 2*share) * float64(cutLiveness))
	}
	return s
}

// hostOf returns the host of a rank or a newcomer.
func (p plan) hostOf(rank int) int { return p.Hosts[rank%p.Size] }

// minority returns the ranks that cannot go on if one host is cut off from the others. Of equal parts,
// that is the one without rank 0.
func (p plan) minority(host int) []int {
	onHost := func(rank int) bool { return p.hostOf(rank) == host }
	outside := slices.DeleteFunc(everyone(p.Size), onHost)
	if 2*len(outside) < p.Size || 2*len(outside) == p.Size && onHost(0) {
		return outside
	}
	return slices.DeleteFunc(everyone(p.Size), func(rank int) bool { return !onHost(rank) })
}
