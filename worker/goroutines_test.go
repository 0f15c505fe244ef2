package worker_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// inParallel runs n goroutines, and fails the test if any of them does.
func inParallel(tb testing.TB, n int, run func(i int) error) {
	tb.Helper()
	var group sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		group.Go(func() { errs[i] = run(i) })
	}
	group.Wait()
	for i, err := range errs {
		require.NoError(tb, err, "goroutine %d", i)
	}
}

// exchanges are the ways to send out and receive in at once.
var exchanges = []func(s *side, tag uint64, out, in []byte) error{
	func(s *side, tag uint64, out, in []byte) error {
		return endpoint.WaitAll(s.Context(), s.Worker.IRecv(in, tagmatch.Tag(tag)), s.Endpoint.ISend(tag, out))
	},
	func(s *side, tag uint64, out, in []byte) error {
		send := s.Endpoint.ISend(tag, out)
		if _, err := s.Worker.Recv(s.Context(), in, tagmatch.Tag(tag)); err != nil {
			return err
		}
		_, err := send.Wait(s.Context())
		return err
	},
	func(s *side, tag uint64, out, in []byte) error {
		recv := s.Worker.IRecv(in, tagmatch.Tag(tag))
		if err := s.Endpoint.Send(s.Context(), tag, out); err != nil {
			return err
		}
		select {
		case <-recv.Done():
		case <-s.Context().Done():
		}
		_, err := recv.Wait(endedContext())
		return err
	},
	func(s *side, tag uint64, out, in []byte) error {
		send := s.Endpoint.ISend(tag, out)
		m, err := s.Worker.Probe(s.Context(), tagmatch.Tag(tag))
		if err != nil {
			return err
		}
		recv := m.IRecvBuffer(mem.Of(in))
		recv.Test()
		for range 2 {
			if _, _, err := endpoint.WaitAny(s.Context(), send, recv); err != nil {
				return err
			}
		}
		return nil
	},
}

func TestManyGoroutinesShareAWorker(t *testing.T) {
	sizes := []int{8, 0, 1000, 8, 20_000, 8, 100_000}
	converse := func(s *side) {
		inParallel(s, 32, func(g int) error {
			out, in := make([]byte, slices.Max(sizes)), make([]byte, slices.Max(sizes))
			for round := range scaled(200) {
				size := sizes[(g+round)%len(sizes)]
				exchange := exchanges[(g+round)%len(exchanges)]
				if err := exchange(s, uint64(g), workertest.Fill(out[:size], uint64(g<<16+round)), in[:size]); err != nil {
					return err
				}
				if !slices.Equal(out[:size], in[:size]) {
					return fmt.Errorf("wrong bytes in round %d", round)
				}
			}
			return nil
		})
	}
	for _, spin := range []string{"auto", "0"} {
		t.Run("spin "+spin, func(t *testing.T) {
			everyLane(t, func(t *testing.T, lane string) {
				converse(pair(t, lane, converse,
					worker.WithSetting("TAGWIRE_SPIN", spin), worker.WithSetting("TAGWIRE_LIVENESS", "off")))
			})
		})
	}
}

func TestCompetingReceiversGetEachMessageOnce(t *testing.T) {
	const goroutines = 8
	each := scaled(5000)
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			inParallel(s, goroutines, func(g int) error {
				for i := range each {
					if err := s.Endpoint.Send(s.Context(), uint64(g), binary.LittleEndian.AppendUint64(nil, uint64(i))); err != nil {
						return err
					}
				}
				return nil
			})
		})
		seen := make([]atomic.Bool, goroutines*each)
		inParallel(t, goroutines, func(int) error {
			var next [goroutines]int
			buf := make([]byte, 8)
			for range each {
				status, err := s.Worker.Recv(s.Context(), buf, tagmatch.Any())
				if err != nil {
					return err
				}
				g, i := int(status.Tag), int(binary.LittleEndian.Uint64(buf))
				if i < next[g] || seen[g*each+i].Swap(true) {
					return fmt.Errorf("message %d of sender %d is repeated or out of order", i, g)
				}
				next[g] = i + 1
			}
			return nil
		})
	})
}

// Only the messages order the two goroutines' uses of the counter. The race
// detector must know that, though they pass through a mapping or a socket.
func TestMessageOrdersMemoryForTheRaceDetector(t *testing.T) {
	sizes := []int{0, 8, 20_000, 300_000}
	const rounds = 40
	everyRoute(t, workertest.AllLanes, func(t *testing.T, r route) {
		ctx := testenv.Alone(t).Context()
		a, b := neighbours(t, testenv.Alone(t), r.lane, r.option())
		sides, counter := []*side{a, b}, 0
		outs := [][]byte{r.sendBuffer(t, 300_000), r.sendBuffer(t, 300_000)}
		ins := [][]byte{r.recvBuffer(t, 300_000), r.recvBuffer(t, 300_000)}
		inParallel(t, 2, func(g int) (err error) {
			for turn := 0; turn < rounds && err == nil; turn++ {
				if turn%2 == g {
					counter++
					err = sides[g].Endpoint.Send(ctx, 1, outs[g][:sizes[turn/2%len(sizes)]])
				} else {
					_, err = sides[g].Worker.Recv(ctx, ins[g], tagmatch.Any())
				}
			}
			return err
		})
		assert.Equal(t, rounds, counter)
	})
}
