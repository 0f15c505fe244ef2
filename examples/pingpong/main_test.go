package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/examples/internal/exampletest"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

func TestBothSidesCount(t *testing.T) {
	pingpong := exampletest.Build(t)
	workertest.Each(t, workertest.AllLanes, func(t *testing.T, lane string) {
		t.Setenv("TAGWIRE_LANES", lane)
		assert.Regexp(t, `^counted to 642 on lane `+lane+`, \S+s a round trip\n$`, pingpong.Run(t, "-rounds", "321"))
	})
}
