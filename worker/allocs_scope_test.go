//go:build !race

package worker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// scopeExchange returns a function that trades a message with the other side as a library
// would: in an operation that callbacks start and complete.
func scopeExchange(s *side, size int) func() {
	scope, data := s.Worker.Scope(testScope), mem.Of(make([]byte, size))
	var op worker.Operation
	var pending int
	ended := func(_ endpoint.Status, err error) {
		pending--
		if pending == 0 || err != nil {
			op.Complete(err)
		}
	}
	start := func() {
		pending = 2
		scope.IRecv(&worker.Receive{Selector: tagmatch.Any(), Immediate: 1, Len: size, Consume: func(int, []byte) {}}).OnDone(ended)
		scope.ISend(&worker.Send{To: s.Endpoint, Immediate: 1, Buffer: data}).OnDone(ended)
	}
	return func() {
		op = scope.StartOperation(nil)
		scope.Schedule(start)
		if _, err := op.Request().Wait(s.Context()); err != nil {
			s.Fatal(err)
		}
	}
}

func TestScopesAndCallbacksAllocateNothing(t *testing.T) {
	const warmUps, runs = 100, 100
	for name, size := range map[string]int{"eager": 8, "rendezvous": 300_000} {
		t.Run(name, func(t *testing.T) {
			everyLane(t, func(t *testing.T, lane string) {
				s := pair(t, lane, func(s *side) {
					exchange := scopeExchange(s, size)
					for range warmUps + runs + 1 {
						exchange()
					}
					s.Expect(fenceTag, nil) // on self, closing would count as this process's allocations
				})
				exchange := scopeExchange(s, size)
				for range warmUps {
					exchange()
				}
				assert.Zero(t, testing.AllocsPerRun(runs, exchange))
				s.Send(fenceTag, nil)
			})
		})
	}
}
