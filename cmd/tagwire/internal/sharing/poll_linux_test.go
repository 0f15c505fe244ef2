package sharing

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// BenchmarkPolling reports the time of a short operation among 8 ranks on two
// cores, for each way to poll for its end. The baseline is Wait.
func BenchmarkPolling(b *testing.B) {
	for _, operation := range []string{"allreduce", "exchange"} {
		b.Run(operation, func(b *testing.B) {
			runJob(b, launch.Job{Ranks: 8, Args: []string{"poll", operation}})
		})
	}
}

// Each poll returns once Wait would not block, except the one for Wait itself.
var polls = []struct {
	name string
	poll func(collectives.Request)
}{
	{"Wait", func(collectives.Request) {}},
	{"Test", func(r collectives.Request) {
		for !r.Test() { //nolint:revive // it spins on purpose
		}
	}},
	{"Done", func(r collectives.Request) {
		for !closed(r.Done()) { //nolint:revive // it spins on purpose
		}
	}},
	// This loop never enters the library, so only the kernel can take its core away.
	{"DoneOnce", func(r collectives.Request) {
		for done := r.Done(); !closed(done); { //nolint:revive // it spins on purpose
		}
	}},
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func pollers(ctx context.Context, c *collectives.Comm, args []string) metrics {
	out, in := make([]float32, 2), make([]float32, 2)
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	m := metrics{}
	for _, p := range polls {
		finish := func(r collectives.Request) {
			p.poll(r)
			must(r.Wait(ctx))
		}
		m[p.name+"-us"] = stepTime(ctx, c, func() {
			if args[0] == "allreduce" {
				finish(c.IAllReduce(mem.Of(in), mem.Of(out), collectives.Sum))
				return
			}
			recv, send := c.IRecv(mem.Of(in), previous, 0), c.ISend(mem.Of(out), next, 0)
			finish(recv)
			finish(send)
		})
	}
	if args[0] == "exchange" {
		scope := must(c.Scope())
		send := &worker.Send{To: must(c.Endpoint(next)), Buffer: mem.Of(out)}
		ended, cancel := context.WithCancel(ctx)
		cancel()
		m["Probe-us"] = stepTime(ctx, c, func() {
			check(scope.Send(ctx, send))
			must(probeUntilFound(ended, scope).IRecvBuffer(mem.Of(in)).Wait(ctx))
		})
	}
	return m
}

// probeUntilFound polls with a context that has ended, with which Probe does not wait.
func probeUntilFound(ended context.Context, scope *worker.Scope) worker.Message {
	for {
		message, err := scope.Probe(ended, tagmatch.Any())
		if !errors.Is(err, context.Canceled) {
			return must(message, err)
		}
	}
}

// stepTime returns the microseconds that a step takes on the slowest rank.
func stepTime(ctx context.Context, c *collectives.Comm, step func()) float64 {
	step() // opens the endpoints
	for steps := 2; ; steps *= 2 {
		check(c.Barrier(ctx))
		start := time.Now()
		for range steps {
			step()
		}
		took := []time.Duration{time.Since(start)}
		check(collectives.AllReduce(ctx, c, took, took, collectives.Max))
		if took[0] > 80*time.Millisecond {
			return took[0].Seconds() * 1e6 / float64(steps)
		}
	}
}
