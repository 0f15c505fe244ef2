package sharing

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/cmd/tagwire/internal/launch"
	"github.com/tagwire/tagwire/collectives"
)

// BenchmarkServerCPU reports the share of a core that a server uses when it gets a
// request every millisecond, and the round trip. The baseline is a TCP socket.
func BenchmarkServerCPU(b *testing.B) {
	for _, lane := range []string{"shm", "tcp"} {
		b.Run(lane, func(b *testing.B) {
			runJob(b, launch.Job{Ranks: 2, Args: []string{"serve"}, Env: []string{"TAGWIRE_LANES=" + lane}})
		})
	}
}

func occasionalRequests(ctx context.Context, c *collectives.Comm, _ []string) metrics {
	conn, buf, peer := connect(ctx, c), make([]byte, 8), 1-c.Rank()
	defer conn.Close()
	m := metrics{}
	m["socket-cores"], m["socket-us/trip"] = serverShare(ctx, c,
		func() { must(conn.Write(buf)) },
		func() { must(io.ReadFull(conn, buf)) })
	m["cores"], m["us/trip"] = serverShare(ctx, c,
		func() { check(collectives.Send(ctx, c, buf, peer, 0)) },
		func() { must(collectives.Recv(ctx, c, buf, peer, 0)) })
	return m
}

// serverShare has rank 1 serve rank 0. On rank 0 it returns the server's CPU time
// over the time that passed, and the median round trip.
func serverShare(ctx context.Context, c *collectives.Comm, send, recv func()) (share, trip float64) {
	trips := make([]time.Duration, 400)
	check(c.Barrier(ctx))
	start, used := time.Now(), cpuTime()
	for i := range trips {
		if c.Rank() == 1 {
			recv()
			send()
			continue
		}
		time.Sleep(time.Millisecond)
		sent := time.Now()
		send()
		recv()
		trips[i] = time.Since(sent)
	}
	shares := []float64{(cpuTime() - used).Seconds() / time.Since(start).Seconds()}
	check(collectives.Broadcast(ctx, c, shares, 1))
	return shares[0], percentile(trips, 50)
}

// cpuTime returns the time that all threads of this process have run for.
func cpuTime() time.Duration {
	var now unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}

// connect joins two ranks by a socket on loopback.
func connect(ctx context.Context, c *collectives.Comm) net.Conn {
	if c.Rank() == 0 {
		address, _, err := collectives.RecvNew[byte](ctx, c, 1, 0)
		check(err)
		return must(net.Dial("tcp", string(address)))
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	check(collectives.Send(ctx, c, []byte(listener.Addr().String()), 0, 0))
	return must(listener.Accept())
}
