// Under the race detector the suite takes too long on a lane this slow. The simulations
// in package fuzz use the lane there.

//go:build !race

package simlane

import (
	"testing"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/lanetest"
)

func TestConformance(t *testing.T) {
	for name, flusher := range map[string]bool{"direct": false, "flusher": true} {
		t.Run(name, func(t *testing.T) {
			n := New(Config{Seed: 1, MaxBody: 4 << 10, Window: 8, Flusher: flusher, OneSided: true})
			go n.Run(t.Context().Done())
			lanetest.Run(t, tl.Driver{Name: Name, Open: n.Open})
		})
	}
}
