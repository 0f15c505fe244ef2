package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/examples/internal/exampletest"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

func TestEveryClientIsServed(t *testing.T) {
	keyvalue := exampletest.Build(t)
	workertest.Each(t, workertest.AllLanes, func(t *testing.T, lane string) {
		t.Setenv("TAGWIRE_LANES", lane)
		lines := strings.Split(strings.TrimSpace(keyvalue.Run(t)), "\n")
		assert.ElementsMatch(t, []string{"colour is blue", "shape: no such key", "gave up 16 times"}, lines)
	})
}
