package bench

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
)

func TestMedianStepWarmsUpDoublesAndTakesTheMedian(t *testing.T) {
	millis := []time.Duration{500, 6, 12, 24, 90, 28, 4, 32, 20}
	var asked []int
	seconds, err := medianStep(func(steps int) (time.Duration, error) {
		asked = append(asked, steps)
		return millis[len(asked)-1] * time.Millisecond, nil
	})
	require.NoError(t, err)
	assert.Equal(t, []int{2, 1, 2, 4, 4, 4, 4, 4, 4}, asked)
	assert.InDelta(t, 0.028/4, seconds, 1e-12)
}

func TestMedianStepStopsAtAFailure(t *testing.T) {
	broken := errors.New("broken")
	for good := range 2 + rounds {
		calls := 0
		_, err := medianStep(func(int) (time.Duration, error) {
			if calls++; calls > good {
				return 0, broken
			}
			return time.Second, nil
		})
		require.ErrorIs(t, err, broken)
		assert.Equal(t, good+1, calls)
	}
}

func TestEveryRankLearnsTheSlowestTime(t *testing.T) {
	times := []time.Duration{3, 9, 1, 4}
	errs := eachRank(t, len(times), func(ctx context.Context, c *collectives.Comm) error {
		got, err := slowest(ctx, c, times[c.Rank()])
		assert.Equal(t, time.Duration(9), got)
		return err
	})
	assert.NoError(t, errors.Join(errs...))
}
