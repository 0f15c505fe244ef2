package collectives

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/internal/job/stuck"
	"github.com/tagwire/tagwire/worker"
)

func TestWaitForASignalCanBePartOfADeadlock(t *testing.T) {
	pending := []worker.PendingOperation{{Kind: worker.KindWait, WaitsFor: worker.NeedSignal, Location: "main.go:5", Blocking: true}}
	want := []stuck.Wait{{Kind: stuck.Match, What: "a wait for a signal", Location: "main.go:5", Awaited: true, Needed: true}}
	assert.Equal(t, want, new(job).otherWaits(nil, pending))
}
