package worker_test

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

const idleEndpoints = 1000

// echo returns each message until one comes with fenceTag.
func echo(s *side, size int) {
	ctx, buf := s.Context(), make([]byte, size)
	for {
		status, err := s.Worker.Recv(ctx, buf, tagmatch.Any())
		if err == nil && status.Tag == fenceTag {
			return
		}
		if err == nil {
			err = s.Endpoint.Send(ctx, 1, buf)
		}
		if err != nil {
			s.Fatal(err)
		}
	}
}

func pingPong(s *side, buf []byte) {
	err := s.Endpoint.Send(s.Context(), 1, buf)
	if err == nil {
		_, err = s.Worker.Recv(s.Context(), buf, tagmatch.Tag(1))
	}
	if err != nil {
		s.Fatal(err)
	}
}

// An operation is a round trip, and the latency is half of that.
func BenchmarkPingPong(b *testing.B) {
	for _, lane := range workertest.AllLanes {
		for _, size := range []int{8, 4 << 10, 1 << 20} {
			b.Run(fmt.Sprintf("%s/%d", lane, size), func(b *testing.B) {
				s, buf := pair(b, lane, func(s *side) { echo(s, size) }), make([]byte, size)
				for range 100 {
					pingPong(s, buf)
				}
				b.ReportAllocs()
				for b.Loop() {
					pingPong(s, buf)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(2*b.N), "ns-latency")
				s.Send(fenceTag, nil)
			})
		}
	}
}

// idleCrowd declares a process with a worker for each idle endpoint. It tells
// their addresses, and then has each answer a number of messages that it is told.
func idleCrowd(b *testing.B, lane string, opts ...worker.Option) *testenv.Role {
	return testenv.NewRole(b, "crowd", func(tb testing.TB, parent *testenv.Pipe) {
		workers, addresses := make([]*worker.Worker, idleEndpoints), make([]worker.Address, idleEndpoints)
		for i := range workers {
			workers[i] = workertest.New(tb, lane, opts...)
			addresses[i] = workers[i].Address()
		}
		parent.Tell(addresses)
		answers, buf := testenv.Hear[int](parent), make([]byte, 8)
		for _, w := range workers {
			for range answers {
				status, err := w.Recv(parent.Context(), buf, tagmatch.Any())
				require.NoError(tb, err)
				ep, _ := w.Endpoint(status.Source)
				require.NoError(tb, ep.Send(parent.Context(), 1, buf))
			}
		}
		parent.Linger()
	})
}

// connectToCrowd gives w an endpoint to each address, and uses it a number of times.
func connectToCrowd(tb testing.TB, p *testenv.Pipe, w *worker.Worker, addresses []worker.Address, uses int) {
	for _, address := range addresses {
		ep, err := w.Connect(p.Context(), address)
		require.NoError(tb, err)
		for range uses {
			pingPong(&side{TB: tb, Pipe: p, Worker: w, Endpoint: ep}, make([]byte, 8))
		}
	}
}

// residentBytes counts shared pages in full, though the peer has them too.
func residentBytes(tb testing.TB) int {
	debug.FreeOSMemory()
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(tb, err)
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	require.NoError(tb, err)
	return resident * os.Getpagesize()
}

// An operation is a new process that makes a thousand endpoints, uses each a few
// times, and leaves them to their heartbeats. An endpoint should hold under 64 KiB.
func BenchmarkIdleEndpointMemory(b *testing.B) {
	if runtime.GOOS != "linux" {
		testenv.Skip(b, "reading resident memory needs Linux")
	}
	const uses, beat = 4, 500 * time.Millisecond
	liveness := worker.WithSetting("TAGWIRE_LIVENESS", (10 * beat).String())
	for _, lane := range workertest.ProcessLanes {
		b.Run(lane, func(b *testing.B) {
			crowd := idleCrowd(b, lane, liveness)
			measurer := testenv.NewRole(b, "measurer", func(tb testing.TB, parent *testenv.Pipe) {
				w, addresses := workertest.New(tb, lane, liveness), testenv.Hear[[]worker.Address](parent)
				before := residentBytes(tb)
				connectToCrowd(tb, parent, w, addresses, uses)
				time.Sleep(4 * beat)
				parent.Tell(residentBytes(tb) - before)
			})
			growth := 0
			for b.Loop() {
				peers, m := crowd.Start(), measurer.Start()
				m.Tell(testenv.Hear[[]worker.Address](peers.Pipe))
				peers.Tell(uses)
				growth += testenv.Hear[int](m.Pipe)
				m.Wait()
				peers.Wait()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(growth)/float64(b.N*idleEndpoints)/1024, "KiB/endpoint")
		})
	}
}

// Two pairs of workers take turns at ping-pong. Both workers of one pair have a
// thousand idle endpoints, which should keep the ratio under 1.2.
func BenchmarkLatencyWithIdleEndpoints(b *testing.B) {
	const warmUp, batch = 20_000, 20_000
	for _, lane := range workertest.ProcessLanes {
		b.Run(lane, func(b *testing.B) {
			crowd := idleCrowd(b, lane)
			echoer := workertest.NewRole(b, "echoer", lane, func(s *side) {
				connectToCrowd(s, s.Pipe, s.Worker, testenv.Hear[[]worker.Address](s.Pipe), 0)
				s.Reach("connected")
				echo(s, 8)
			})
			peers := crowd.Start()
			addresses := testenv.Hear[[]worker.Address](peers.Pipe)
			peers.Tell(0)
			var sides [2]*side
			for i, idle := range [][]worker.Address{nil, addresses} {
				s := echoer.Connect(workertest.New(b, lane))
				s.Tell(idle)
				connectToCrowd(b, s.Pipe, s.Worker, idle, 0)
				s.Await("connected")
				sides[i] = s
			}

			var took [2]time.Duration
			buf := make([]byte, 8)
			for b.Loop() {
				for i, s := range sides {
					for range warmUp {
						pingPong(s, buf)
					}
					began := time.Now()
					for range batch {
						pingPong(s, buf)
					}
					took[i] += time.Since(began)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(took[0])/float64(2*batch*b.N), "ns-alone")
			b.ReportMetric(float64(took[1])/float64(2*batch*b.N), "ns-crowded")
			b.ReportMetric(float64(took[1])/float64(took[0]), "ratio")
			for _, s := range sides {
				s.Send(fenceTag, nil)
			}
		})
	}
}
