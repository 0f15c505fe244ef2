package sharing

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// computeTime is how long rank 1 computes for at a stretch.
const computeTime = 300 * time.Millisecond

// BenchmarkBoundRank has two ranks with one core each, of which rank 1 computes.
//
// "answer" reports how soon another goroutine of rank 1 answers a request. Its
// baseline is a rank that only answers. "transfer" reports how long 32 MiB take to and from
// rank 1. Its baseline is a rank that waits, and 300 ms means that nothing advanced.
func BenchmarkBoundRank(b *testing.B) {
	for _, program := range []string{"answer", "transfer"} {
		for _, lane := range []string{"shm", "tcp"} {
			b.Run(program+"/"+lane, func(b *testing.B) {
				runJob(b, launch.Job{Ranks: 2, Bind: true, Args: []string{program}, Env: []string{"TAGWIRE_LANES=" + lane}})
			})
		}
	}
}

func answerWhileComputing(ctx context.Context, c *collectives.Comm, _ []string) metrics {
	m := metrics{}
	for _, prefix := range []string{"idle-", ""} {
		check(c.Barrier(ctx))
		if c.Rank() == 1 {
			var server sync.WaitGroup
			server.Go(func() { answer(ctx, c) })
			if prefix == "" {
				compute(computeTime)
			}
			server.Wait()
			continue
		}
		trips := ask(ctx, c)
		m[prefix+"p50-us"], m[prefix+"p90-us"] = percentile(trips, 50), percentile(trips, 90)
	}
	return m
}

// ask times requests to rank 1 for computeTime, and then sends an empty one.
func ask(ctx context.Context, c *collectives.Comm) (trips []time.Duration) {
	buf := make([]byte, 8)
	for start := time.Now(); time.Since(start) < computeTime; {
		time.Sleep(2 * time.Millisecond)
		sent := time.Now()
		check(collectives.Send(ctx, c, buf, 1, 0))
		must(collectives.Recv(ctx, c, buf, 1, 0))
		trips = append(trips, time.Since(sent))
	}
	check(collectives.Send(ctx, c, buf[:0], 1, 0))
	return trips
}

// answer echoes rank 0's requests until an empty one comes.
func answer(ctx context.Context, c *collectives.Comm) {
	buf := make([]byte, 8)
	for must(collectives.Recv(ctx, c, buf, 0, 0)).Count > 0 {
		check(collectives.Send(ctx, c, buf, 0, 0))
	}
}

func transferWhileComputing(ctx context.Context, c *collectives.Comm, _ []string) metrics {
	buf, peer := mem.Of(make([]byte, 32<<20)), 1-c.Rank()
	transfer := func(sender int, busyFor time.Duration) (milliseconds float64) {
		check(c.Barrier(ctx))
		start := time.Now()
		var r collectives.Request
		if c.Rank() == sender {
			r = c.ISend(buf, peer, 0)
		} else {
			r = c.IRecv(buf, peer, 0)
		}
		if c.Rank() == 1 {
			compute(busyFor)
		}
		must(r.Wait(ctx))
		return time.Since(start).Seconds() * 1e3
	}
	transfer(0, 0) // these two touch the pages on both sides
	transfer(1, 0)
	m := metrics{}
	for sender, name := range []string{"recv-ms", "send-ms"} {
		m["waiting-"+name] = transfer(sender, 0)
		m[name] = transfer(sender, computeTime)
	}
	return m
}
