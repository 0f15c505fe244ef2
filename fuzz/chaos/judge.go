package main

import (
	"fmt"
	"slices"
)

// judge returns the promises that the round broke.
func (r record) judge() (faults []string) {
	if r.hung {
		faults = append(faults, fmt.Sprintf("hang: no rank made progress for %v", r.plan.Patience))
	}
	for _, left := range r.leftovers {
		faults = append(faults, "left behind: "+left)
	}
	t := newChecker(r)
	for _, e := range r.events {
		if fault := t.check(e); fault != "" {
			faults = append(faults, fmt.Sprintf("%s (%v)", fault, e))
		}
	}
	for rank, exit := range r.exits {
		if !r.hung && t.harms[rank] != kill && (exit.code != 0 || !t.finished[rank]) {
			faults = append(faults, fmt.Sprintf("crash: rank %d ended with code %d", rank, exit.code))
		}
	}
	return faults
}

// ambiguous reports whether a rank may have been given up while it could still
// answer. It then takes the ranks that gave it up for dead, and others may believe either side.
func (r record) ambiguous() bool {
	return slices.ContainsFunc(r.events, func(e event) bool {
		return e.Kind == stalled || e.Harm == blackout ||
			e.Kind == woke && r.plan.Strikes[e.Rank].Harm != freeze && e.Length > r.plan.Liveness/2
	})
}

// A checker goes through a round's events in order. Its slices are by rank.
type checker struct {
	plan      plan
	ambiguous bool
	harms     []harm // kill, freeze or partition, if the rank has suffered that
	left      []bool // it has begun to close, or it never joins
	finished  []bool
	members   [][]int // by generation
	invited   []int   // the members that Grow is to give
}

func newChecker(r record) *checker {
	n := 2 * r.plan.Size // with room for newcomers
	t := &checker{plan: r.plan, ambiguous: r.ambiguous(), harms: make([]harm, n), left: make([]bool, n), finished: make([]bool, n),
		members: [][]int{everyone(r.plan.Size)}}
	for _, e := range r.events {
		// Peers may see a Join fail before its caller does.
		if e.Kind == failed && (e.Phase == joining || e.Phase == growing && e.Rank >= r.plan.Size) {
			t.left[e.Rank] = true
		}
	}
	return t
}

func everyone(size int) []int {
	ranks := make([]int, size)
	for i := range ranks {
		ranks[i] = i
	}
	return ranks
}

// check returns what is wrong with an event, if anything.
func (t *checker) check(e event) string {
	switch e.Kind {
	case struck:
		if e.Harm == kill || e.Harm == freeze {
			t.harms[e.Rank] = e.Harm
		}
		if e.Harm == partition {
			for _, rank := range t.plan.minority(t.plan.hostOf(e.Rank)) {
				t.harms[rank] = partition
			}
		}
	case inviting:
		t.invited = e.Members
	case leaving:
		t.left[e.Rank] = true
	case finished:
		t.finished[e.Rank] = true
	case violated:
		return "a rank's own check failed"
	case failed:
		return t.checkFailure(e)
	case shrank, grew:
		return t.checkMembers(e)
	}
	return ""
}

func (t *checker) checkFailure(e event) string {
	switch {
	case t.ambiguous || t.cutOff(e.Rank):
		return ""
	case !slices.ContainsFunc(t.harms, func(h harm) bool { return h != "" }):
		return "a call failed before any rank was harmed"
	case slices.ContainsFunc(e.Dead, t.present):
		return "an error blames a rank that was not harmed"
	case e.Fatal:
		return "an error that a death caused does not match ErrPeerFailed"
	case e.Phase == growing && !slices.ContainsFunc(t.invited, t.absent):
		return "Grow failed although none of its ranks was harmed"
	case e.Phase == shrinking && !t.mayLackMajority(t.members[e.Generation]):
		return "Shrink failed on a survivor"
	}
	return ""
}

func (t *checker) checkMembers(e event) string {
	if e.Generation < len(t.members) {
		if first := t.members[e.Generation]; !slices.Equal(first, e.Members) {
			return fmt.Sprint("survivors disagree: another has ", first)
		}
		return ""
	}
	before := t.members[e.Generation-1]
	t.members = append(t.members, e.Members)
	kept := slices.DeleteFunc(slices.Clone(before), func(rank int) bool { return !slices.Contains(e.Members, rank) })
	switch {
	case e.Kind == grew:
		return ""
	case !slices.Equal(kept, e.Members):
		return fmt.Sprint("Shrink added or reordered ranks: there were ", before)
	case t.ambiguous || t.harms[e.Rank] == partition:
		return ""
	case slices.ContainsFunc(before, func(rank int) bool { return t.present(rank) && !slices.Contains(kept, rank) }):
		return "Shrink left out a rank that was not harmed"
	}
	return ""
}

func (t *checker) present(rank int) bool { return t.harms[rank] == "" && !t.left[rank] }

func (t *checker) absent(rank int) bool { return !t.present(rank) }

// cutOff reports whether the rank may take unharmed ones for dead.
func (t *checker) cutOff(rank int) bool { return t.harms[rank] == freeze || t.harms[rank] == partition }

// mayLackMajority reports whether Shrink has a right to fail: a silent rank may be
// alive beyond a cut, so those that go on without it must be most of the members. So may a
// dead one that no rank on its host has seen die.
func (t *checker) mayLackMajority(members []int) bool {
	present := slices.DeleteFunc(slices.Clone(members), t.absent)
	return (slices.Contains(t.harms, freeze) || t.plan.Hosts != nil) && 2*len(present) <= len(members)
}
