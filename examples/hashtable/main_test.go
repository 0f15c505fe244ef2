package main

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/examples/internal/exampletest"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// serial counts the products in a map, and returns what the example should print.
func serial(side int) string {
	counts := map[int]int{}
	for i := range side * side {
		counts[(1+i/side)*(1+i%side)]++
	}
	return fmt.Sprintf("%d different products, and 360 occurs %d times\n", len(counts), counts[360])
}

func TestAgreesWithAMap(t *testing.T) {
	hashtable := exampletest.Build(t)
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		t.Setenv("TAGWIRE_LANES", lane)
		for _, c := range []struct{ ranks, side int }{{1, 100}, {3, 2}, {4, 40}} {
			assert.Equal(t, serial(c.side), hashtable.Launch(t, c.ranks, "-side", strconv.Itoa(c.side)), "%+v", c)
		}
	})
}
