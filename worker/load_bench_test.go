package worker_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
)

// These benchmarks load a worker as programs do. To run them all:
//
//	go test -run '^$' -bench '^BenchmarkLoad' ./worker

func benchProcessLanes(b *testing.B, bench func(b *testing.B, lane string)) {
	for _, lane := range workertest.ProcessLanes {
		b.Run(lane, func(b *testing.B) { bench(b, lane) })
	}
}

// inGoroutines runs f once for each of n tags, all at the same time.
func inGoroutines(s *side, n int, f func(tag uint64) error) {
	var group sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		group.Go(func() { errs[i] = f(fenceTag + 1 + uint64(i)) })
	}
	group.Wait()
	require.NoError(s, errors.Join(errs...))
}

// Each goroutine plays ping-pong, under its own tag, with one in the other process.
// An operation is a round trip of any of them, and counts as two messages.
func BenchmarkLoadGoroutines(b *testing.B) {
	const goroutines = 64
	benchProcessLanes(b, func(b *testing.B, lane string) {
		s := pair(b, lane, func(s *side) {
			inGoroutines(s, goroutines, func(tag uint64) error {
				for buf := make([]byte, 8); ; {
					status, err := s.Worker.Recv(s.Context(), buf, tagmatch.Tag(tag))
					if err != nil || status.Len == 0 {
						return err
					}
					if err := s.Endpoint.Send(s.Context(), tag, buf); err != nil {
						return err
					}
				}
			})
		})
		// b.Loop is for one goroutine, but spares the peer a new start for each b.N.
		const batch = 20_000
		for b.Loop() {
			var begun atomic.Int64
			inGoroutines(s, goroutines, func(tag uint64) (err error) {
				for buf := make([]byte, 8); err == nil && begun.Add(1) <= batch; {
					if err = s.Endpoint.Send(s.Context(), tag, buf); err == nil {
						_, err = s.Worker.Recv(s.Context(), buf, tagmatch.Tag(tag))
					}
				}
				return err
			})
		}
		b.ReportMetric(float64(b.Elapsed())/float64(batch*b.N), "ns/op")
		b.ReportMetric(float64(2*batch*b.N)/b.Elapsed().Seconds(), "msgs/s")
		inGoroutines(s, goroutines, func(tag uint64) error { return s.Endpoint.Send(s.Context(), tag, nil) })
	})
}

// swapOnce sends and receives at the same time, and returns the tag that came.
func swapOnce(s *side, tag uint64, out, in []byte) uint64 {
	recv := s.Worker.IRecv(in, tagmatch.Any())
	err := endpoint.WaitAll(s.Context(), s.Endpoint.ISend(tag, out))
	status, recvErr := recv.Wait(s.Context())
	if err != nil || recvErr != nil {
		s.Fatal(errors.Join(err, recvErr))
	}
	return status.Tag
}

// An operation is one message each way, and the rates count both.
func BenchmarkLoadBothDirections(b *testing.B) {
	benchProcessLanes(b, func(b *testing.B, lane string) {
		for _, size := range []int{8, 1 << 20} {
			b.Run(fmt.Sprint(size), func(b *testing.B) {
				out, in := pattern(1, size), make([]byte, size)
				s := pair(b, lane, func(s *side) {
					for tag := uint64(1); tag != fenceTag; {
						tag = swapOnce(s, 1, out, in)
					}
				})
				for range 100 {
					swapOnce(s, 1, out, in)
				}
				b.SetBytes(2 * int64(size))
				for b.Loop() {
					swapOnce(s, 1, out, in)
				}
				b.ReportMetric(float64(2*b.N)/b.Elapsed().Seconds(), "msgs/s")
				swapOnce(s, fenceTag, out, in)
			})
		}
	})
}

// timeRoundTrips reports percentiles of an 8-byte round trip, each of which includes
// one reading of the clock. Its memory is bounded, so it keeps only the latest trips.
func timeRoundTrips(b *testing.B, s *side) {
	buf, trips := make([]byte, 8), make([]time.Duration, 1<<21)
	clear(trips) // takes the page faults now
	for range 1000 {
		pingPong(s, buf)
	}
	began := time.Now()
	var last time.Duration
	for i := 0; b.Loop(); i++ {
		pingPong(s, buf)
		now := time.Since(began)
		trips[i%len(trips)], last = now-last, now
	}
	s.Send(fenceTag, nil)

	trips = trips[:min(b.N, len(trips))]
	slices.Sort(trips)
	for unit, perMille := range map[string]int{"ns-p50": 500, "ns-p99": 990, "ns-p99.9": 999} {
		b.ReportMetric(float64(trips[len(trips)*perMille/1000]), unit)
	}
}

// An operation is a round trip.
func BenchmarkLoadPercentiles(b *testing.B) {
	benchProcessLanes(b, func(b *testing.B, lane string) {
		timeRoundTrips(b, pair(b, lane, func(s *side) { echo(s, 8) }))
	})
}

// makeGarbage keeps replacing the lists of a live heap of 16 MiB, until told to stop.
func makeGarbage(stop *atomic.Bool) {
	type cell struct {
		next *cell
		_    [56]byte
	}
	lists := make([]*cell, 1024)
	for i := 0; !stop.Load(); i = (i + 1) % len(lists) {
		lists[i] = nil
		for range 256 {
			lists[i] = &cell{next: lists[i]}
		}
	}
}

// An operation is a round trip, while another goroutine of this process allocates
// as fast as it can. With under three cores, that also takes one from the pair.
func BenchmarkLoadGarbageCollector(b *testing.B) {
	benchProcessLanes(b, func(b *testing.B, lane string) {
		s := pair(b, lane, func(s *side) { echo(s, 8) })
		var stop atomic.Bool
		var garbage sync.WaitGroup
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		garbage.Go(func() { makeGarbage(&stop) })
		defer garbage.Wait()
		defer stop.Store(true)
		timeRoundTrips(b, s)
		runtime.ReadMemStats(&after)
		b.ReportMetric(float64(after.NumGC-before.NumGC), "collections")
	})
}
