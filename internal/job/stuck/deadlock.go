package stuck

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settled is the age from which a wait can be part of a deadlock. Ranks answer at different
// moments, so in a busy job younger waits can appear to form cycles that never existed.
const Settled = 250 * time.Millisecond

const (
	maxCycles = 3 // that a report spells out
	maxHops   = 8 // of one
)

// Deadlocked reports whether a [Report] would speak of a deadlock.
func Deadlocked(ranks []Rank) bool { return len(job(ranks).deadlocks()) > 0 }

// deadlocks returns the report's first lines.
func (j job) deadlocks() (lines []string) {
	cycles := j.cycles()
	for _, cycle := range cycles[:min(len(cycles), maxCycles)] {
		lines = append(lines, "deadlock: "+describeCycle(cycle))
	}
	if len(cycles) > maxCycles {
		lines = append(lines, "deadlock: more cycles among "+name(slices.Concat(cycles[maxCycles:]...)))
	}
	if len(cycles) == 0 && j.atStandstill() {
		lines = append(lines, "likely deadlock: every rank that is left waits for another")
	}
	return lines
}

// cycles returns cycles of ranks in which each is blocked on an operation that the next has
// not begun. A busy rank is in no cycle, since it may yet begin that operation.
func (j job) cycles() (cycles [][]int) {
	needs := make([][]int, len(j))
	for rank, r := range j {
		for _, w := range r.Waits {
			switch {
			case r.busy() || !w.Needed || w.Age < Settled:
			case w.Kind == Match:
				needs[rank] = append(needs[rank], w.Peers...)
			case w.Kind == Collective:
				needs[rank] = append(needs[rank], slices.DeleteFunc(j.blockingRanks(w), func(peer int) bool { return !j[peer].lags(w) })...)
			}
		}
	}
	shown := make([]bool, len(j))
	for rank := range j {
		for _, peer := range needs[rank] {
			if shown[rank] {
				break
			}
			if back := shortestPath(needs, peer, rank); back != nil {
				cycles = append(cycles, append([]int{rank}, back[:len(back)-1]...))
				for _, r := range back {
					shown[r] = true
				}
			}
		}
	}
	return cycles
}

// busy reports whether the rank is getting on with its program, whatever it also waits for.
// A pause of a goroutine other than the main one does not count, since many programs have one
// that sleeps or reads in a loop.
func (r Rank) busy() bool { return r.Active || r.Work != nil && (r.Work.Computing || r.Work.Main) }

// shortestPath returns the ranks from one to another, both included, or nil.
func shortestPath(next [][]int, from, to int) []int {
	previous := map[int]int{from: from}
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		rank := queue[0]
		if rank == to {
			path := []int{rank}
			for ; rank != from; rank = previous[rank] {
				path = append(path, previous[rank])
			}
			slices.Reverse(path)
			return path
		}
		for _, peer := range next[rank] {
			if _, seen := previous[peer]; !seen {
				previous[peer], queue = rank, append(queue, peer)
			}
		}
	}
	return nil
}

func describeCycle(cycle []int) string {
	if len(cycle) == 1 {
		return fmt.Sprintf("rank %d waits for itself", cycle[0])
	}
	var hops []string
	for _, rank := range cycle {
		hops = append(hops, strconv.Itoa(rank))
	}
	if len(hops) > maxHops {
		hops = slices.Replace(hops, maxHops/2, len(hops)-1, "...")
	}
	return fmt.Sprintf("%d ranks wait in a cycle: %s -> %d", len(cycle), strings.Join(hops, " -> "), cycle[0])
}

// atStandstill detects a deadlock that has no cycle, because it involves a receive from any
// rank or a wait for any of several requests. It reports whether some rank is still running
// and every such rank waits for a call that another has not made. A standstill is weaker
// evidence than a cycle, so any work at all rules it out.
func (j job) atStandstill() bool {
	moving := func(w Wait) bool {
		return w.Age < Settled || w.Kind != Match && (w.Kind != Collective || len(j.lateRanks(w)) == 0)
	}
	waiting := false
	for _, r := range j {
		if r.Gone {
			continue
		}
		if r.Active || r.Work != nil || !slices.ContainsFunc(r.Waits, func(w Wait) bool { return w.Awaited }) || slices.ContainsFunc(r.Waits, moving) {
			return false
		}
		waiting = true
	}
	return waiting
}

func (w Wait) sameCollective(other Wait) bool {
	return other.Kind == Collective && other.Series == w.Series && other.Number == w.Number
}

// lags reports whether the rank is known not to have begun w's collective.
func (r Rank) lags(w Wait) bool {
	begun, member := r.Begun[w.Series]
	return member && begun < w.Number
}

func (j job) lateRanks(w Wait) (ranks []int) {
	for rank, r := range j {
		if r.lags(w) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// blockingRanks follows the waits of a collective from rank to rank, and returns the ranks at
// the end, which are not in the collective. Ranks that are in it make progress whatever else
// their programs wait for.
func (j job) blockingRanks(w Wait) (ranks []int) {
	seen := make([]bool, len(j))
	for queue := slices.Clone(w.Peers); len(queue) > 0; queue = queue[1:] {
		rank := queue[0]
		if seen[rank] {
			continue
		}
		seen[rank] = true
		if i := slices.IndexFunc(j[rank].Waits, w.sameCollective); i >= 0 {
			queue = append(queue, j[rank].Waits[i].Peers...)
		} else {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}
