package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
)

// formatVersion is the version of a file of results.
const formatVersion = 2

// A result is what was measured for a case.
type result struct {
	testCase
	Unit   string             `json:"unit"`
	Floor  float64            `json:"floor_ns"`
	Values map[string]float64 `json:"values,omitempty"`
	Curves map[string][]point `json:"curves,omitempty"`
	Best   string             `json:"best,omitempty"`
	Ratio  float64            `json:"ratio,omitempty"`
}

// rank finds the best peer, and tagwire's ratios.
func (r *result) rank() {
	for _, name := range slices.Sorted(maps.Keys(r.Values)) {
		if name != ours && (r.Best == "" || r.speedup(r.Values[name], r.Values[r.Best]) > 1) {
			r.Best = name
		}
	}
	r.Ratio = r.speedup(r.Values[ours], r.Values[r.Best])
}

// shortfall returns an error if the case is under its goal.
func (r result) shortfall() error {
	if r.Ratio < r.Goal {
		return fmt.Errorf("%s is at %.3f, under its goal of %g", r.Name, r.Ratio, r.Goal)
	}
	return nil
}

func (r result) writeJSON(out io.Writer) error { return json.NewEncoder(out).Encode(r) }

type results []result

type resultsFile struct {
	Version int     `json:"version"`
	Results results `json:"results"`
}

func loadResults(path string) (results, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file resultsFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if file.Version != formatVersion {
		return nil, fmt.Errorf("%s has version %d, want %d as --save writes", path, file.Version, formatVersion)
	}
	return file.Results, nil
}

func (rs results) save(path string) error {
	data, err := json.MarshalIndent(resultsFile{formatVersion, rs}, "", "\t")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(data, '\n'), 0o666); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// with returns the results with r in place of any earlier one for its case.
func (rs results) with(r result) results {
	return append(slices.DeleteFunc(rs, func(old result) bool { return old.Name == r.Name }), r)
}

// of returns the results for cases, in their order.
func (rs results) of(cases []testCase) (found results) {
	for _, c := range cases {
		if i := slices.IndexFunc(rs, func(r result) bool { return r.Name == c.Name }); i >= 0 {
			found = append(found, rs[i])
		}
	}
	return found
}
