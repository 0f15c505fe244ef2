package bench

import (
	"context"
	"slices"
	"time"

	"github.com/tagwire/tagwire/collectives"
)

const (
	warmUpSteps = 2
	rounds      = 5
	// shortestRound bounds a round from below. The steps double until they take
	// this long, so a round of quick steps lasts up to twice as long.
	shortestRound = 20 * time.Millisecond
)

// medianStep returns the seconds that a step takes in the median round. Every
// rank must get the same times from round, so that all take the same steps.
func medianStep(round func(steps int) (time.Duration, error)) (float64, error) {
	if _, err := round(warmUpSteps); err != nil {
		return 0, err
	}
	steps := 1
	for ; ; steps *= 2 {
		took, err := round(steps)
		if err != nil {
			return 0, err
		}
		if took >= shortestRound {
			break
		}
	}
	times := make([]time.Duration, rounds)
	for i := range times {
		var err error
		times[i], err = round(steps)
		if err != nil {
			return 0, err
		}
	}
	slices.Sort(times)
	return times[rounds/2].Seconds() / float64(steps), nil
}

// round returns how long the slowest rank takes for a number of steps.
func (t *trial) round(ctx context.Context, test Test, steps int) (time.Duration, error) {
	if err := t.comm.Barrier(ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := t.repeat(ctx, test, steps); err != nil {
		return 0, err
	}
	return slowest(ctx, t.comm, time.Since(start))
}

func (t *trial) repeat(ctx context.Context, test Test, steps int) error {
	if test.Concurrent() {
		return test.concurrent(ctx, t, steps)
	}
	for range steps {
		if err := test.step(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// stepTime returns the seconds that a step of a test takes.
func (t *trial) stepTime(ctx context.Context, test Test) (seconds float64, err error) {
	run := func() (err error) {
		seconds, err = medianStep(func(steps int) (time.Duration, error) { return t.round(ctx, test, steps) })
		return err
	}
	if test.around != nil {
		err = test.around(ctx, t, run)
	} else {
		err = run()
	}
	return seconds, err
}

// slowest gives every rank the longest of their times.
func slowest(ctx context.Context, c *collectives.Comm, mine time.Duration) (time.Duration, error) {
	times := []time.Duration{mine}
	err := collectives.AllReduce(ctx, c, times, times, collectives.Max)
	return times[0], err
}
