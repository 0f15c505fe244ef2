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
	strikes                    map[cell]int
	hosted, reconnects         int
	settings                   map[string]int // of the rounds on several hosts
}

type cell struct {
	harm  harm
	phase phase
}

func newSummary(seed uint64) *summary {
	return &summary{seed: seed, start: time.Now(), events: map[eventKind]int{}, strikes: map[cell]int{}, settings: map[string]int{}}
}

func (s *summary) add(r record, faulty bool) {
	s.rounds++
	s.ranks += len(r.exits)
	if r.plan.Hosts != nil {
		s.hosted++
		for _, setting := range r.plan.Settings {
			s.settings[setting]++
		}
	}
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
		s.reconnects += e.Reconnects
		if e.Kind == struck {
			s.strikes[cell{e.Harm, e.Phase}]++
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
			fmt.Fprintf(table, "%d\t", s.strikes[cell{h, p}])
		}
	}
	fmt.Fprintln(table)
	_ = table.Flush() // as for the rest of the output
	if s.hosted > 0 {
		fmt.Fprintf(out, "%d rounds had several hosts: %d on quic, %d on tcp without TLS, %d with rails; endpoints reconnected %d times\n",
			s.hosted, s.settings[onQUIC], s.settings[withoutTLS], s.settings[withRails], s.reconnects)
	}
	fmt.Fprintf(out, "%d calls failed; %d calls of Shrink succeeded, and %d that grew a job; ranks were starved %d times; blame was not judged in %d rounds\n",
		s.events[failed], s.events[shrank], s.events[grew], s.events[stalled], s.unjudged)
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
