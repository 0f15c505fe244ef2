package sharing

import (
	"context"
	"testing"
	"time"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

// BenchmarkPausedCollective reports how long Wait takes for an IAllReduce of 1 MiB
// after the program has slept or computed for a millisecond, with and without an
// earlier call of Done. The baseline is the whole operation with no pause.
func BenchmarkPausedCollective(b *testing.B) {
	for _, machine := range []string{"quiet", "busy"} {
		for _, pause := range []string{"sleep", "compute"} {
			b.Run(machine+"/"+pause, func(b *testing.B) {
				if machine == "busy" {
					testenv.KeepCoresBusy(b)
				}
				runJob(b, launch.Job{Ranks: 2, Args: []string{"pause", pause}})
			})
		}
	}
}

func pausedCollective(ctx context.Context, c *collectives.Comm, args []string) metrics {
	pause := time.Sleep
	if args[0] == "compute" {
		pause = compute
	}
	out, in := make([]float32, 1<<18), make([]float32, 1<<18)
	meanwhile := func(between func(collectives.Request)) float64 {
		waits := make([]time.Duration, 50)
		for i := range waits {
			check(c.Barrier(ctx))
			r := c.IAllReduce(mem.Of(in), mem.Of(out), collectives.Sum)
			between(r)
			start := time.Now()
			must(r.Wait(ctx))
			waits[i] = time.Since(start)
		}
		return percentile(waits, 50)
	}
	m := metrics{}
	m["whole-us"] = meanwhile(func(collectives.Request) {})
	m["left-us"] = meanwhile(func(collectives.Request) { pause(time.Millisecond) })
	m["left-after-Done-us"] = meanwhile(func(r collectives.Request) {
		r.Done()
		pause(time.Millisecond)
	})
	return m
}
