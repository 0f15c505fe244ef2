package fuzz_test

import (
	"testing"

	"github.com/tagwire/tagwire/fuzz"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

func TestBuiltInLanes(t *testing.T) { workertest.Each(t, workertest.AllLanes, fuzz.Run) }

func TestTCPUnderTLS(t *testing.T) {
	t.Setenv("TAGWIRE_ENCRYPT", "on")
	fuzz.Run(t, "tcp")
}
