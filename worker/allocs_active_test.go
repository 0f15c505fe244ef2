//go:build !race

package worker_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// Each side calls the other's handler, so that the count covers both ends of a call.
func TestCallsAllocateNothing(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		handle := func(s *side, id uint16, onward bool, how worker.HandlerOption) {
			buf := make([]byte, 100)
			require.NoError(s, s.Worker.Handle(id, func(ctx context.Context, m worker.Incoming) {
				err := m.Recv(ctx, buf)
				if err == nil && onward {
					_, err = s.Endpoint.Call(s.Context(), id, m.Header(), buf, buf)
				}
				if err == nil {
					_ = m.Reply(ctx, buf) // the caller sees any error
				}
			}, how))
		}
		s := pair(t, lane, func(s *side) {
			handle(s, 0, true, nil)
			handle(s, 1, true, nil)
			s.Reach("serving")
		}, worker.WithSetting("SPIN", "10ms")) // a handler's context is made if its Reply sleeps
		handle(s, 0, false, nil)
		handle(s, 1, false, worker.Inline())
		s.Await("serving")
		header, buf := []byte("header"), make([]byte, 100)
		assert.Zero(t, testing.AllocsPerRun(200, func() {
			for id := range uint16(2) {
				if _, err := s.Endpoint.Call(s.Context(), id, header, buf, buf); err != nil {
					t.Fatal(err)
				}
			}
		}))
	})
}

// Both sides access the other's region, so that the count covers both ends of each operation.
func TestRegionAccessesAllocateNothing(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		for name, alloc := range map[string]allocator{"heap": onHeap, "shared": workertest.Alloc} {
			t.Run(name, func(t *testing.T) {
				const rounds = 200
				prepare := func(s *side) (round func()) {
					region, buf := expose(s, alloc(s, 4096), worker.ReadWrite), make([]byte, 2048)
					remote, ctx, signals := open(s), s.Context(), uint64(0)
					return func() {
						signals++
						for _, err := range [...]error{
							errorOf(remote.IPut(16, mem.Of(buf)).Wait(ctx)), remote.Flush(ctx), remote.Get(ctx, 16, buf),
							errorOf(remote.FetchAdd(ctx, 8, 1)), remote.PutSignal(ctx, 16, buf, 0), errorOf(region.Wait(ctx, 0, signals)),
						} {
							if err != nil {
								s.Fatal(err)
							}
						}
					}
				}
				s := pair(t, lane, func(s *side) {
					round := prepare(s)
					for range rounds + 1 {
						round()
					}
				})
				assert.Zero(t, testing.AllocsPerRun(rounds, prepare(s)))
			})
		}
	})
}
