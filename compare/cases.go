package main

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"
)

// A kind says how a case is measured, and against whom.
type kind string

const (
	againstPeers kind = "peers"
	bySize       kind = "sweep"
	againstGo    kind = "go"
)

// A testCase is one test of "tagwire bench" with its parameters.
type testCase struct {
	Name   string  `json:"case"`
	Kind   kind    `json:"kind"`
	Lane   string  `json:"lane,omitempty"`
	Ranks  int     `json:"ranks"`
	Test   string  `json:"test"`
	Size   int     `json:"size,omitempty"`
	Memory string  `json:"memory"`
	Goal   float64 `json:"goal,omitempty"` // the least ratio to the best peer
}

//go:embed cases.tsv
var casesTable string

func allCases() ([]testCase, error) {
	var cases []testCase
	for line := range strings.Lines(casesTable) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		c := testCase{Kind: againstPeers}
		if _, err := fmt.Sscan(line, &c.Name, &c.Lane, &c.Ranks, &c.Test, &c.Size, &c.Memory, &c.Goal); err != nil {
			return nil, fmt.Errorf("cases.tsv: %q: %w", line, err)
		}
		cases = append(cases, c)
	}
	for _, c := range []testCase{
		{Name: "sweep-lat", Kind: bySize, Lane: "shm", Test: "lat"},
		{Name: "sweep-bw", Kind: bySize, Lane: "shm", Test: "bw"},
		{Name: "sweep-allreduce", Kind: bySize, Lane: "shm", Test: "allreduce"},
		{Name: "go-lat-8", Kind: againstGo, Test: "lat", Size: 8},
		{Name: "go-rate-8", Kind: againstGo, Test: "rate", Size: 8},
		{Name: "go-bw-1m", Kind: againstGo, Test: "bw", Size: 1 << 20},
	} {
		c.Ranks, c.Memory = 2, "heap"
		cases = append(cases, c)
	}
	return cases, nil
}

// selectCases returns the cases that match any pattern, or all if there is none.
func selectCases(patterns []string) ([]testCase, error) {
	cases, err := allCases()
	if err != nil || len(patterns) == 0 {
		return cases, err
	}
	chosen := make(map[string]bool)
	for _, pattern := range patterns {
		found := false
		for _, c := range cases {
			match, err := path.Match(pattern, c.Name)
			if err != nil {
				return nil, fmt.Errorf("%q: %w", pattern, err)
			}
			if match {
				chosen[c.Name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no case matches %q; --list names them", pattern)
		}
	}
	return slices.DeleteFunc(cases, func(c testCase) bool { return !chosen[c.Name] }), nil
}

// onNetwork reports whether the ranks are on two hosts. The lane "tls" is tcp with
// encryption, which only tagwire has: its peers are those of plain tcp.
func (c testCase) onNetwork() bool { return c.Lane == "tcp" || c.Lane == "tls" }

func (c testCase) unit() string {
	switch c.Test {
	case "bw":
		return "MB/s"
	case "rate", "chat":
		return "Mmsg/s"
	}
	return "us"
}

// speedup returns how many times faster one value is than another.
func (c testCase) speedup(value, other float64) float64 {
	if c.unit() == "us" {
		return other / value
	}
	return value / other
}
