//go:build !race

package worker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A blocking rendezvous cannot be one of the trades, in which both sides send first.
func TestBlockingRendezvousAllocatesNothing(t *testing.T) {
	const size = 1 << 20
	everyLane(t, func(t *testing.T, lane string) {
		s, buf := pair(t, lane, func(s *side) { echo(s, size) }), make([]byte, size)
		for range 20 {
			pingPong(s, buf)
		}
		assert.Zero(t, testing.AllocsPerRun(50, func() { pingPong(s, buf) }))
		s.Send(fenceTag, nil)
	})
}
