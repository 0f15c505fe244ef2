package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	wantedSamples = 3
	maxRounds     = 8   // bounds the samples that are taken, per contender
	samePlacement = 1.6 // floors within this factor mean that the cores have not moved
	outOfReach    = 1.5 // a peer that is this many times slower than another is not repeated
)

// A floorFunc returns the nanoseconds that a cache line now takes between two cores.
type floorFunc func(context.Context) (float64, error)

// A sample is one run of a contender, with the floors before and after it.
type sample struct {
	value         float64
	before, after float64
}

func alike(a, b float64) bool { return max(a, b)/min(a, b) < samePlacement }

func (s sample) floor() float64 { return (s.before + s.after) / 2 }

// at reports whether the cores stayed at a floor while the sample was taken.
func (s sample) at(floor float64) bool { return alike(s.before, s.after) && alike(s.floor(), floor) }

// A series is the samples of one contender at one size: a cell of a table, or a point of a plot.
type series struct {
	contender
	size    int
	samples []sample
}

// at returns the value of each sample that was taken at a floor.
func (s *series) at(floor float64) (values []float64) {
	for _, taken := range s.samples {
		if taken.at(floor) {
			values = append(values, taken.value)
		}
	}
	return values
}

// A comparison is a set of series that must share a floor.
type comparison struct {
	series []*series
	// speedup, if set, is that of [testCase], and says that only the best peer matters.
	speedup func(value, other float64) float64
}

// interleave lets the series take turns until all have enough samples at one floor,
// and returns that floor. When the cores move, it goes on with what the new floor lacks.
// After maxRounds it settles for fewer samples, but never for none.
func (c comparison) interleave(ctx context.Context, floor floorFunc) (float64, error) {
	now, err := floor(ctx)
	if err != nil {
		return 0, err
	}
	for range maxRounds * len(c.series) {
		s := c.next(now)
		if s == nil {
			return now, nil
		}
		taken := sample{before: now}
		taken.value, err = s.run(ctx, s.size)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", s.name, err)
		}
		now, err = floor(ctx)
		if err != nil {
			return 0, err
		}
		taken.after = now
		s.samples = append(s.samples, taken)
	}
	return c.commonFloor()
}

// next returns the series that is most in need of a sample at a floor, or nil if none is.
func (c comparison) next(floor float64) (neediest *series) {
	fewest := wantedSamples
	for _, s := range c.series {
		if n := len(s.at(floor)); n < fewest && !c.beaten(s, floor) {
			neediest, fewest = s, n
		}
	}
	return neediest
}

// beaten reports whether s is a peer that another is out of reach of. The order of the
// peers differs between floors, so only samples at this one count.
func (c comparison) beaten(s *series, floor float64) bool {
	own := s.at(floor)
	if c.speedup == nil || s.name == ours || len(own) == 0 {
		return false
	}
	return slices.ContainsFunc(c.series, func(other *series) bool {
		values := other.at(floor)
		return other.name != ours && len(values) > 0 && c.speedup(median(values), median(own)) > outOfReach
	})
}

// commonFloor returns the floor at which the series that is worst off has the most samples.
func (c comparison) commonFloor() (floor float64, err error) {
	most := 0
	for _, s := range c.series {
		for _, candidate := range s.samples {
			fewest := math.MaxInt
			for _, other := range c.series {
				if !c.beaten(other, candidate.floor()) {
					fewest = min(fewest, len(other.at(candidate.floor())))
				}
			}
			if fewest > most {
				floor, most = candidate.floor(), fewest
			}
		}
	}
	if most == 0 {
		return 0, errors.New("the cores kept moving; run it again")
	}
	return floor, nil
}

// medians compares contenders at one size. It returns their medians at a floor, and that floor.
func medians(ctx context.Context, floor floorFunc, c testCase, contenders []contender) (map[string]float64, float64, error) {
	var all comparison
	if c.Kind == againstPeers {
		all.speedup = c.speedup
	}
	for _, who := range contenders {
		all.series = append(all.series, &series{contender: who, size: c.Size})
	}
	shared, err := all.interleave(ctx, floor)
	if err != nil {
		return nil, 0, err
	}
	values := make(map[string]float64)
	for _, s := range all.series {
		values[s.name] = median(s.at(shared))
	}
	return values, shared, nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
