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
	maxRounds     = 8
	samePlacement = 1.6 // floors within this factor mean that the cores have not moved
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

func takeSample(ctx context.Context, floor floorFunc, c contender, size int) (s sample, err error) {
	s.before, err = floor(ctx)
	if err != nil {
		return s, err
	}
	s.value, err = c.run(ctx, size)
	if err != nil {
		return s, fmt.Errorf("%s: %w", c.name, err)
	}
	s.after, err = floor(ctx)
	return s, err
}

// interleave lets contenders take turns until each has enough samples at one floor.
// It returns their medians there, and that floor.
func interleave(ctx context.Context, floor floorFunc, contenders []contender, size int) (map[string]float64, float64, error) {
	taken := make([][]sample, len(contenders))
	shared, fewest := 0.0, 0
	for round := 0; round < maxRounds && fewest < wantedSamples; round++ {
		for i, c := range contenders {
			s, err := takeSample(ctx, floor, c, size)
			if err != nil {
				return nil, 0, err
			}
			taken[i] = append(taken[i], s)
		}
		shared, fewest = commonFloor(taken...)
	}
	if fewest == 0 {
		return nil, 0, errors.New("the cores kept moving; run it again")
	}
	medians := make(map[string]float64)
	for i, c := range contenders {
		medians[c.name] = median(valuesAt(taken[i], shared))
	}
	return medians, shared, nil
}

// commonFloor returns the floor that maximises the smallest number of samples that any group
// has at it, and that number.
func commonFloor(groups ...[]sample) (floor float64, count int) {
	count = -1
	for _, candidate := range slices.Concat(groups...) {
		fewest := math.MaxInt
		for _, group := range groups {
			fewest = min(fewest, len(valuesAt(group, candidate.floor())))
		}
		if fewest > count && candidate.at(candidate.floor()) {
			floor, count = candidate.floor(), fewest
		}
	}
	return floor, max(count, 0)
}

// valuesAt returns the value of each sample that was taken at a floor.
func valuesAt(samples []sample, floor float64) (values []float64) {
	for _, s := range samples {
		if s.at(floor) {
			values = append(values, s.value)
		}
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
