package scenarios_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// BenchmarkAllReduceOnTwoHosts sums 4 MiB on 2 hosts of 4 ranks, joined by 400 Mbit/s.
// No algorithm can take less than the 84 ms in which the data crosses once.
func BenchmarkAllReduceOnTwoHosts(b *testing.B) {
	for _, layout := range []string{"aaaabbbb", "abababab"} {
		b.Run(layout, func(b *testing.B) { benchmarkAllReduce(b, layout) })
	}
}

func benchmarkAllReduce(b *testing.B, layout string) {
	role := ranks(b, func(r rank) {
		buf := make([]float32, 1<<20)
		for algorithm := testenv.Hear[string](r.test); algorithm != ""; algorithm = testenv.Hear[string](r.test) {
			require.NoError(r, r.SetAlgorithm(algorithm))
			require.NoError(r, collectives.AllReduce(r.ctx, r.Comm, buf, buf, collectives.Sum))
			r.test.Tell(r.LastAlgorithm())
		}
		require.NoError(r, r.Close(r.ctx))
	})
	hosts := []*netlab.Host{netlab.NewHost(b, "a"), netlab.NewHost(b, "b")}
	netlab.Connect(hosts[0], hosts[1], "eth0", "10.0.0.1/24", "10.0.0.2/24").Limit(400 * netlab.Mbit)
	all := launch(role, hosts, layout)
	tell := func(algorithm string) {
		for _, p := range all {
			p.Tell(algorithm)
		}
	}
	defer tell("")
	run := func(algorithm string) (used string) {
		tell(algorithm)
		for _, p := range all {
			used = testenv.Hear[string](p.Pipe)
		}
		return used
	}

	b.Log("chosen:", run("auto"))
	times := map[string][]time.Duration{"hierarchical": nil, "ring": nil, "halving-doubling": nil}
	for algorithm := range times { // which also makes the connections
		require.Equal(b, algorithm, run(algorithm))
	}
	for b.Loop() {
		for algorithm := range times {
			begun := time.Now()
			run(algorithm)
			times[algorithm] = append(times[algorithm], time.Since(begun))
		}
	}
	b.ReportMetric(0, "ns/op")
	for algorithm, all := range times {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds()*1e3, algorithm+"-ms")
	}
}
