package bench

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/cudatest"
)

// wrongOnGPUs returns whether the checked step of a test finds wrong data, on GPU
// buffers that an earlier step has used.
func wrongOnGPUs(t *testing.T, earlier, test Test, size int) bool {
	t.Helper()
	var wrong [2]bool
	require.NoError(t, errors.Join(eachRank(t, len(wrong), func(ctx context.Context, c *collectives.Comm) error {
		trial := newTrial(c, size, CUDA)
		err := trial.alloc(ctx, test)
		if err == nil {
			err = errors.Join(earlier.step(ctx, trial), trial.freshStep(ctx, test))
		}
		if err != nil {
			c.Abort(err)
			return err
		}
		if test.collective != nil {
			wrong[c.Rank()] = test.collective.wrong(trial) > 0
		} else {
			wrong[c.Rank()] = test.verify(trial) != nil
		}
		return trial.free()
	})...))
	return wrong[0] || wrong[1]
}

func TestStepsMoveGPUMemory(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		for _, test := range Tests() {
			if test.Name == "barrier" || test.hostOnly {
				continue
			}
			idle := test
			idle.step = func(context.Context, *trial) error { return nil }
			assert.False(t, wrongOnGPUs(t, test, test, 0), test.Name)
			assert.False(t, wrongOnGPUs(t, test, test, 101), test.Name)
			assert.True(t, wrongOnGPUs(t, test, idle, 101), test.Name)
		}
	})
}
