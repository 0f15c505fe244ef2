package worker_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
)

// BenchmarkDrainRequests collects receives while their messages come, in the order of the slice or the reverse.
func BenchmarkDrainRequests(b *testing.B) {
	for _, call := range []string{"WaitAny", "WaitSome"} {
		for _, order := range []string{"forward", "backward"} {
			for _, n := range []int{3000, 30_000} {
				b.Run(fmt.Sprintf("%s/%s/%d", call, order, n), func(b *testing.B) { drainRequests(b, call, order, n) })
			}
		}
	}
}

func drainRequests(b *testing.B, call, order string, n int) {
	w := workertest.New(b, "self")
	ep := linkTo(b, w)
	receives, sends := make([]endpoint.Request, n), make([]endpoint.Request, n)
	var results []endpoint.Result
	for b.Loop() {
		for i := range n {
			receives[i], sends[i] = w.IRecv(nil, tagmatch.Any()), endpoint.Request{}
		}
		if order == "backward" {
			slices.Reverse(receives)
		}
		sent := make(chan error)
		go func() {
			for i := range sends {
				sends[i] = ep.ISend(0, nil)
			}
			sent <- endpoint.WaitAll(b.Context(), sends...)
		}()
		var err error
		for left := n; left > 0 && err == nil; {
			if call == "WaitAny" {
				_, _, err = endpoint.WaitAny(b.Context(), receives...)
				left--
			} else {
				results, err = endpoint.WaitSome(b.Context(), results[:0], receives...)
				left -= len(results)
			}
		}
		require.NoError(b, err)
		require.NoError(b, <-sent)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/request")
}

// BenchmarkDrainBacklog receives 8-byte messages that have all come, with and without room for them.
func BenchmarkDrainBacklog(b *testing.B) {
	const n = 50_000
	for _, budget := range []int{64 << 20, 4 << 20} {
		b.Run(fmt.Sprintf("limit=%dMiB", budget>>20), func(b *testing.B) {
			w := workertest.New(b, "tcp", budgetOf(budget))
			ep, err := workertest.New(b, "tcp").Connect(b.Context(), w.Address())
			require.NoError(b, err)
			out, in, sends := make([]byte, 8), make([]byte, 8), make([]endpoint.Request, n)
			for b.Loop() {
				b.StopTimer()
				for i := range sends {
					sends[i] = ep.ISend(0, out)
				}
				require.NoError(b, endpoint.WaitAll(b.Context(), ep.ISend(fenceTag, nil), w.IRecv(nil, tagmatch.Tag(fenceTag))))
				b.StartTimer()
				for i := 0; i < n && err == nil; i++ {
					_, err = w.Recv(b.Context(), in, tagmatch.Tag(0))
				}
				require.NoError(b, err)
				require.NoError(b, endpoint.WaitAll(b.Context(), sends...))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/message")
		})
	}
}
