package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/examples/internal/exampletest"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// sieve finds the primes another way, and returns what taskfarm should print.
func sieve(limit int) string {
	composite := make([]bool, limit)
	count, sum, gap, last := 0, 0, 0, 2
	for n := 2; n < limit; n++ {
		if composite[n] {
			continue
		}
		count, sum, gap, last = count+1, sum+n, max(gap, n-last), n
		for multiple := n * n; multiple < limit; multiple += n {
			composite[multiple] = true
		}
	}
	return fmt.Sprintf("%d primes, sum %d, widest gap %d\n", count, sum, gap)
}

func TestAgreesWithASieve(t *testing.T) {
	taskfarm := exampletest.Build(t)
	t.Run("no launcher", func(t *testing.T) {
		assert.Equal(t, sieve(1_000_000), taskfarm.Run(t))
	})
	t.Run("no buffering", func(t *testing.T) {
		t.Setenv("TAGWIRE_EAGER_LIMIT", "0")
		assert.Equal(t, sieve(2000), taskfarm.Launch(t, 3, "-limit", "2000", "-span", "7"))
	})
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		t.Setenv("TAGWIRE_LANES", lane)
		for name, c := range map[string]struct{ ranks, limit, span int }{
			"one rank":              {1, 5000, 300},
			"one at work":           {2, 5000, 300},
			"empty results":         {4, 5000, 7},
			"long results":          {3, 400_000, 150_000},
			"more ranks than tasks": {7, 1000, 400},
		} {
			got := taskfarm.Launch(t, c.ranks, fmt.Sprint("-limit=", c.limit), fmt.Sprint("-span=", c.span))
			assert.Equal(t, sieve(c.limit), got, name)
		}
	})
}
