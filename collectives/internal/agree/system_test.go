//go:build !race

package agree

import (
	"errors"
	"fmt"
	"slices"
)

// A system is some machines, the links between them and a caller that does no more
// than the package's doc asks.
type system struct {
	ranks  []node
	links  []link // from*size + to
	faults int    // that may still happen
	flaw   flaw
	hosts  string // a letter for each rank
}

type node struct {
	Machine
	down     bool // it has died, or closed after its result
	wary     bool // a rank on its host has warned it that it is given up
	outvoted bool // it was abandoned for want of a majority
}

type link struct {
	queue   []Message
	written bool // so the sender notices if the receiver goes
	cut     bool // both ends will give the other up, and neither is told why
}

// A flaw spoils a machine after each input.
type flaw func(m *Machine)

// An event is something that can happen next.
type event struct {
	verb     string
	rank     int
	other    int
	optional bool
}

func (e event) String() string { return fmt.Sprint(e.rank, " ", e.verb, " ", e.other) }

func newSystem(hosts string, faults int, f flaw) *system {
	size := len(hosts)
	s := &system{links: make([]link, size*size), faults: faults, flaw: f, hosts: hosts}
	for r := range size {
		s.ranks = append(s.ranks, node{Machine: New(r, size)})
	}
	return s
}

func (s *system) link(from, to int) *link { return &s.links[from*len(s.ranks)+to] }

// split cuts every link between some ranks and the rest.
func (s *system) split(part Set) *system {
	for i := range s.links {
		if part.Has(i/len(s.ranks)) != part.Has(i%len(s.ranks)) {
			s.links[i].cut = true
		}
	}
	return s
}

// kill ends some ranks before they have done anything.
func (s *system) kill(ranks ...int) *system {
	for _, r := range ranks {
		s.ranks[r].down = true
	}
	return s
}

func (n *node) running() bool { return !n.down && !n.outvoted && n.outcome == Open }

func (n *node) gaveUp() bool { return n.outvoted || n.outcome == Excluded }

func (s *system) events() (events []event) {
	add := func(can bool, e event) {
		if can {
			events = append(events, e)
		}
	}
	for r := range s.ranks {
		n := &s.ranks[r]
		add(!n.down && !n.gaveUp() && s.faults > 0, event{"dies", r, r, true})
		if !n.running() {
			continue
		}
		add(n.context == 0, event{"joins", r, r, false})
		for o := range s.ranks {
			peer, out := &s.ranks[o], s.link(r, o)
			if o == r {
				continue
			}
			add(len(s.link(o, r).queue) > 0, event{"reads", r, o, false})
			add(out.written && !out.cut && !peer.down && peer.outcome == Decided, event{"hears the decision of", r, o, false})
			if !n.view.Has(o) {
				add(peer.down || peer.gaveUp() || out.cut, event{"loses", r, o, !out.written})
				add(!peer.down && !out.cut && s.faults > 0, event{"suspects", r, o, true})
			} else {
				add(peer.down && s.hosts[r] == s.hosts[o] && !n.wary && !n.dead.Has(o), event{"proves the death of", r, o, false})
			}
		}
	}
	// The wait for a majority is long, so it runs out only when nothing else is bound to happen.
	if !slices.ContainsFunc(events, func(e event) bool { return !e.optional }) {
		for r := range s.ranks {
			add(s.ranks[r].running() && !s.ranks[r].HasMajority(), event{"gives up", r, r, false})
		}
	}
	return events
}

func (s *system) apply(e event) {
	n, peer := &s.ranks[e.rank], &s.ranks[e.other]
	var out []Envelope
	switch e.verb {
	case "dies":
		s.faults--
		n.down = true
	case "joins":
		out = n.Join(uint64(e.rank + 1))
	case "reads":
		l := s.link(e.other, e.rank)
		out, l.queue = n.Receive(e.other, l.queue[0]), l.queue[1:]
	case "hears the decision of":
		out = n.Receive(e.other, peer.Decision())
	case "loses":
		out = n.MarkGone(SetOf(e.other), "")
	case "proves the death of":
		out = n.MarkGone(SetOf(e.other), SetOf(e.other))
	case "gives up":
		n.outvoted = true
	case "suspects":
		s.faults--
		s.link(e.rank, e.other).cut, s.link(e.other, e.rank).cut = true, true
		out = n.MarkGone(SetOf(e.other), "")
	}
	if s.flaw != nil {
		s.flaw(&n.Machine)
	}
	for o := range s.ranks {
		if n.view.Has(o) && s.hosts[o] == s.hosts[e.rank] && s.ranks[o].running() {
			s.ranks[o].wary = true
		}
	}
	for _, env := range out {
		l := s.link(e.rank, env.To)
		l.written = true
		if !l.cut && s.ranks[env.To].running() {
			l.queue = append(slices.Clip(l.queue), env.Message)
		}
	}
	if !n.running() { // what it has yet to read no longer matters
		for o := range s.ranks {
			s.link(o, e.rank).queue = nil
		}
	}
}

// unsafe counts the decisions of ranks that have died since.
func (s *system) unsafe() error {
	var first *Value
	suspicion := slices.ContainsFunc(s.links, func(l link) bool { return l.cut })
	for r, n := range s.ranks {
		if n.gaveUp() && !suspicion && s.everyHostHasASurvivor() {
			return fmt.Errorf("rank %d has given up, though every death can be proved", r)
		}
		if n.outcome != Decided {
			continue
		}
		value := n.Decision().Proposal.Value
		if first == nil {
			first = &value
		}
		if value != *first {
			return errors.New("two ranks have decided differently")
		}
		for o, other := range s.ranks {
			if value.Gone.Has(o) && !other.down && !other.gaveUp() && !suspicion {
				return fmt.Errorf("rank %d is left out for nothing", o)
			}
			if !value.Gone.Has(o) && other.context == 0 {
				return fmt.Errorf("rank %d is included without its consent", o)
			}
		}
	}
	return nil
}

func (s *system) everyHostHasASurvivor() bool {
	all, alive := map[byte]bool{}, map[byte]bool{}
	for r, n := range s.ranks {
		all[s.hosts[r]] = true
		if !n.down {
			alive[s.hosts[r]] = true
		}
	}
	return len(alive) == len(all)
}

func (s *system) unsettled() error {
	if r := slices.IndexFunc(s.ranks, func(n node) bool { return n.running() }); r >= 0 {
		return fmt.Errorf("rank %d has no result", r)
	}
	return nil
}
