package main

import (
	"context"
	"errors"
	"slices"
)

// sweeps has the default sizes of each test's plot, and its peers: UCX as installed
// and the strongest others.
var sweeps = map[string]struct {
	sizes []int
	peers []string
}{
	"lat":       {[]int{8, 64, 1 << 10, 8 << 10, 64 << 10, 512 << 10}, []string{"ucx", "ompi", "ucx-raw"}},
	"bw":        {[]int{16 << 10, 128 << 10, 1 << 20, 8 << 20, 64 << 20}, []string{"ucx", "ucx-nocma", "ompi-nocma"}},
	"allreduce": {[]int{8, 1 << 10, 8 << 10, 64 << 10, 1 << 20, 16 << 20}, []string{"ucx", "ucx-nocma", "mpich"}},
}

type point struct {
	Size  int     `json:"size"`
	Value float64 `json:"value"`
}

// sweepSeries returns a series for each point of a plot, with those of one size side by side.
func (l *testbed) sweepSeries(c testCase, sizes []int) (all []*series) {
	if sizes == nil {
		sizes = sweeps[c.Test].sizes
	}
	for _, c.Size = range slices.Compact(slices.Sorted(slices.Values(sizes))) {
		if c.Size == 0 || c.Test == "allreduce" && c.Size < 4 { // off a log scale, or less than one float32
			continue
		}
		for _, who := range l.contenders(c) {
			if who.name == ours || slices.Contains(sweeps[c.Test].peers, who.name) {
				all = append(all, &series{contender: who, size: c.Size})
			}
		}
	}
	return all
}

// sweep returns a curve for each contender, and the one floor of all their points.
// A point is measured as a cell of the table is.
func sweep(ctx context.Context, floor floorFunc, all []*series) (map[string][]point, float64, error) {
	if len(all) == 0 {
		return nil, 0, errors.New("every size is too small for this test")
	}
	shared, err := comparison{series: all}.interleave(ctx, floor)
	if err != nil {
		return nil, 0, err
	}
	curves := make(map[string][]point)
	for _, s := range all {
		curves[s.name] = append(curves[s.name], point{s.size, median(s.at(shared))})
	}
	return curves, shared, nil
}
