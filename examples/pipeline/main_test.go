package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/examples/internal/exampletest"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// serial returns what pipeline should print. The stages are linear, so it can
// apply them to the sums.
func serial(stages, batches int) string {
	var out strings.Builder
	for number := range batches {
		sum := uint32(number*batchLen*batchLen + batchLen*(batchLen-1)/2)
		for stage := range stages {
			sum = 3*sum + uint32(stage*batchLen)
		}
		fmt.Fprintf(&out, "batch %d: sum %d\n", number, sum)
	}
	return out.String()
}

func TestEveryBatchPassesEveryStageInOrder(t *testing.T) {
	pipeline := exampletest.Build(t)
	t.Run("no launcher", func(t *testing.T) {
		assert.Equal(t, serial(1, 8), pipeline.Run(t))
	})
	t.Run("more stages than batches, and no buffering", func(t *testing.T) {
		t.Setenv("TAGWIRE_EAGER_LIMIT", "0")
		assert.Equal(t, serial(5, 2), pipeline.Launch(t, 5, "-batches", "2"))
	})
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		t.Setenv("TAGWIRE_LANES", lane)
		assert.Equal(t, serial(4, 8), pipeline.Launch(t, 4))
	})
}
