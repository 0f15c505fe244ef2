package main

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagnet"
	"github.com/tagwire/tagwire/worker"
)

// serverAddresses are the two ways to reach one gRPC server.
type serverAddresses struct {
	Socket string
	Worker worker.Address
}

// BenchmarkUnaryGRPC reports the time of one caller's unary call over tagnet on shm.
// The baseline is a Unix socket between the same two processes.
func BenchmarkUnaryGRPC(b *testing.B) {
	for _, machine := range []string{"quiet", "busy"} {
		b.Run(machine, func(b *testing.B) {
			server, client := testenv.NewRole(b, "server", serveUnary), testenv.NewRole(b, "client", callUnary)
			addresses := testenv.Hear[serverAddresses](server.Start().Pipe)
			if machine == "busy" {
				testenv.KeepCoresBusy(b)
			}
			var figures map[string]float64
			for b.Loop() {
				caller := client.Start()
				caller.Tell(addresses)
				figures = testenv.Hear[map[string]float64](caller.Pipe)
				caller.Wait()
			}
			b.ReportMetric(0, "ns/op") // hides the time of the whole run
			for unit, value := range figures {
				b.ReportMetric(value, unit)
			}
		})
	}
}

func newHost(tb testing.TB) (*tagnet.Host, worker.Address) {
	w := workertest.New(tb, "shm")
	host, err := tagnet.NewHost(w)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, host.Close(testenv.Alone(tb).Context())) })
	return host, w.Address()
}

func serveUnary(tb testing.TB, parent *testenv.Pipe) {
	host, address := newHost(tb)
	overTagnet, err := host.Listen("grpc")
	require.NoError(tb, err)
	overSocket, err := net.Listen("unix", filepath.Join(tb.TempDir(), "s"))
	require.NoError(tb, err)

	server := grpc.NewServer(grpc.ForceServerCodecV2(rawCodec{}))
	defer server.Stop()
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "compare.Unary", Methods: []grpc.MethodDesc{{
		MethodName: "Echo",
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			message := make([]byte, 8)
			return message, decode(message)
		},
	}}}, nil)
	go server.Serve(overTagnet) //nolint:errcheck // the client reports a server that has stopped
	go server.Serve(overSocket) //nolint:errcheck // the same
	parent.Tell(serverAddresses{overSocket.Addr().String(), address})
	parent.Linger()
}

func callUnary(tb testing.TB, parent *testenv.Pipe) {
	to := testenv.Hear[serverAddresses](parent)
	figures := make(map[string]float64)
	figures["unix-mean-us"], figures["unix-p50-us"] = timeCalls(parent.Context(), tb, func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", to.Socket)
	})
	host, _ := newHost(tb)
	figures["shm-mean-us"], figures["shm-p50-us"] = timeCalls(parent.Context(), tb, func(ctx context.Context, _ string) (net.Conn, error) {
		return tagnet.Dialer{Host: host, To: to.Worker, Service: "grpc"}.DialContext(ctx, "", "")
	})
	parent.Tell(figures)
}

// timeCalls calls the server for half a second, and returns microseconds a call.
func timeCalls(ctx context.Context, tb testing.TB, dial func(context.Context, string) (net.Conn, error)) (mean, middle float64) {
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dial))
	require.NoError(tb, err)
	defer conn.Close() //nolint:errcheck // every call has given its status
	request, reply := pattern(8), make([]byte, 8)
	call := func() {
		require.NoError(tb, conn.Invoke(ctx, "/compare.Unary/Echo", request, reply, grpc.ForceCodecV2(rawCodec{})))
	}
	call() // connects
	var times []float64
	start := time.Now()
	for time.Since(start) < time.Second/2 {
		called := time.Now()
		call()
		times = append(times, time.Since(called).Seconds()*1e6)
	}
	mean = time.Since(start).Seconds() * 1e6 / float64(len(times))
	require.True(tb, slices.Equal(request, reply), "the reply is not the request")
	return mean, median(times)
}
