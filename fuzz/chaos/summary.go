package main

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
)

// A summary counts what the rounds did.
type summary struct {
	seed                       uint64
	start                      time.Time
	rounds, failures, unjudged int
	ranks                      int
	cpu                        time.Duration
	events                     map[eventKind]int
	strikes                    map[strike]int // by harm and phase
}

func newSummary(seed uint64) *summary {
	return &summary{seed: seed, start: time.Now(), events: map[eventKind]int{}, strikes: map[strike]int{}}
}

func (s *summary) add(r record, faulty bool) {
	s.rounds++
	s.ranks += r.plan.Size
	if faulty {
		s.failures++
	}
	if r.ambiguous() {
		s.unjudged++
	}
	for _, e := range r.exits {
		s.cpu += e.cpu
	}
	for _, e := range r.events {
		s.events[e.Kind]++
		if e.Kind == struck {
			s.strikes[strike{Harm: e.Harm, Phase: e.Phase}]++
		}
	}
}

func (s *summary) print(out io.Writer) {
	fmt.Fprintf(out, "%d rounds from seed %d, %d failed; %d ranks used %.1f s of CPU in %.1f s\n",
		s.rounds, s.seed, s.failures, s.ranks, s.cpu.Seconds(), time.Since(s.start).Seconds())
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\t")
	for _, p := range phases {
		fmt.Fprintf(table, "%s\t", p)
	}
	for _, h := range harms {
		fmt.Fprintf(table, "\n%s\t", h)
		for _, p := range phases {
			fmt.Fprintf(table, "%d\t", s.strikes[strike{Harm: h, Phase: p}])
		}
	}
	fmt.Fprintln(table)
	_ = table.Flush() // as for the rest of the output
	fmt.Fprintf(out, "%d calls failed and %d calls of Shrink succeeded; ranks were starved %d times; blame was not judged in %d rounds\n",
		s.events[failed], s.events[shrank], s.events[stalled], s.unjudged)
}

// String gives the plan, the events and whatever the ranks printed.
func (r record) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%v\n\n", r.plan)
	for _, e := range r.events {
		fmt.Fprintln(&b, e)
	}
	for rank, e := range r.exits {
		if e.output != "" {
			fmt.Fprintf(&b, "\nOutput of rank %d:\n%s", rank, e.output)
		}
	}
	return b.String()
}
