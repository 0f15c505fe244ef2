package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/examples/internal/exampletest"
	"github.com/tagwire/tagwire/internal/test/cudatest"
)

func TestRingAndSum(t *testing.T) {
	for _, pair := range cudatest.New(t, cudatest.DGX1).Env() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	t.Setenv("TAGWIRE_NVLINK_FORWARDING", "on")
	gpu := exampletest.Build(t)
	for _, c := range []struct {
		name, lanes, visible, way string
		ranks                     int
	}{
		{"no launcher", "", "0", "copy", 1},
		{"a GPU each", "", "0,1,2,3", "peer", 4},
		{"one GPU for all", "", "2", "copy", 3},
		{"forwarded", "", "0,5,1,4", "forwarded", 2},
		{"through the host", "tcp", "0,1", "host", 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("TAGWIRE_LANES", c.lanes)
			t.Setenv("CUDA_VISIBLE_DEVICES", c.visible)
			var out string
			if c.ranks == 1 {
				out = gpu.Run(t, "-length", "300001")
			} else {
				out = gpu.Launch(t, c.ranks, "-length", "300001")
			}
			for rank := range c.ranks {
				assert.Regexp(t, fmt.Sprintf("rank %d on .* heard from rank %d: %s\n", rank, (rank+c.ranks-1)%c.ranks, c.way), out)
				assert.Contains(t, out, fmt.Sprintf("rank %d has sums from %d to %[2]d\n", rank, c.ranks*(c.ranks+1)/2))
			}
		})
	}
}
