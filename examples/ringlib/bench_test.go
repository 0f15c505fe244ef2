package ringlib_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// BenchmarkIAllReduce runs this library's all-reduce and that of package collectives by
// turns, both as a ring between two goroutines on shm. The ratio is ringlib's time over that
// of collectives.
func BenchmarkIAllReduce(b *testing.B) {
	const size, turn = 2, 100 // ranks, and calls of one library in a row
	for _, bytes := range []int{8, 1 << 20} {
		b.Run(fmt.Sprint(bytes, "B"), func(b *testing.B) {
			ctx := b.Context()
			rings := join(b, size, worker.WithLanes("shm"))
			comms, err := collectives.Local(ctx, size, collectives.WithLanes("shm"), collectives.WithSetting("TAGWIRE_ALGORITHM", "allreduce=ring"))
			require.NoError(b, err)

			var spent [2]time.Duration // by rank 0, in ringlib and in collectives
			var ranks sync.WaitGroup
			for rank, comm := range comms {
				ranks.Go(func() {
					values := make([]float64, bytes/8)
					libraries := [2]func() error{
						func() error { _, err := rings[rank].IAllReduce(values).Wait(ctx); return err },
						func() error {
							_, err := comm.IAllReduce(mem.Of(values), mem.Of(values), collectives.Sum).Wait(ctx)
							return err
						},
					}
					for done := 0; done < b.N; done += turn {
						for i, allReduce := range libraries {
							elapsed := timeCalls(b, min(turn, b.N-done), allReduce)
							if rank == 0 {
								spent[i] += elapsed
							}
						}
					}
					assert.NoError(b, comm.Close(context.Background()))
				})
			}
			ranks.Wait()
			b.ReportMetric(0, "ns/op") // hides the time of both together
			b.ReportMetric(float64(spent[0])/float64(b.N), "ringlib-ns/op")
			b.ReportMetric(float64(spent[1])/float64(b.N), "collectives-ns/op")
			b.ReportMetric(float64(spent[0])/float64(spent[1]), "ratio")
		})
	}
}

// timeCalls times n calls. A few more come first, to wake the workers and line up the ranks.
func timeCalls(b *testing.B, n int, call func() error) time.Duration {
	const warmUp = 5
	var start time.Time
	for i := range warmUp + n {
		if i == warmUp {
			start = time.Now()
		}
		if err := call(); err != nil {
			b.Error(err)
			break
		}
	}
	return time.Since(start)
}
