package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	grpcmem "google.golang.org/grpc/mem"

	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

const callers = 64

// BenchmarkCallBesideGRPC has 64 goroutines call an echo service in another process, by Call and
// by gRPC in turn. Beside shm, gRPC uses a Unix socket. Neither side encrypts, and both take the
// server's buffers from a pool.
func BenchmarkCallBesideGRPC(b *testing.B) {
	for _, lane := range workertest.ProcessLanes {
		for _, size := range []int{100, 4 << 20} {
			b.Run(fmt.Sprintf("%s/%d", lane, size), func(b *testing.B) {
				server := testenv.NewRole(b, "server", func(tb testing.TB, parent *testenv.Pipe) { serveEcho(tb, parent, lane, size) }).Start()
				ctx, to := server.Context(), testenv.Hear[serverAddresses](server.Pipe)
				ep, err := workertest.New(b, lane).Connect(ctx, to.Worker)
				require.NoError(b, err)
				conn, err := grpc.NewClient(to.Socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
					grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)))
				require.NoError(b, err)
				defer conn.Close() //nolint:errcheck // every call has given its status

				var ours, theirs []float64
				for b.Loop() {
					ours = append(ours, callRate(b, size, func(request, reply []byte) error {
						_, err := ep.Call(ctx, 0, nil, request, reply)
						return err
					}))
					theirs = append(theirs, callRate(b, size, func(request, reply []byte) error {
						return conn.Invoke(ctx, "/compare.Unary/Echo", request, reply)
					}))
				}
				b.ReportMetric(0, "ns/op") // hides the time of the whole run
				b.ReportMetric(median(ours), "calls/s")
				b.ReportMetric(median(theirs), "grpc-calls/s")
				b.ReportMetric(median(ours)/median(theirs), "ratio")
			})
		}
	}
}

func serveEcho(tb testing.TB, parent *testenv.Pipe, lane string, size int) {
	buffers := sync.Pool{New: func() any { return new(make([]byte, size)) }}
	w := workertest.New(tb, lane)
	require.NoError(tb, w.Handle(0, func(ctx context.Context, m worker.Incoming) {
		buf := buffers.Get().(*[]byte)
		defer buffers.Put(buf)
		if m.Recv(ctx, *buf) == nil {
			_ = m.Reply(ctx, *buf) // the caller sees any error
		}
	}))

	network, address, scheme := "tcp", "127.0.0.1:0", "passthrough:///"
	if lane == "shm" {
		network, address, scheme = "unix", filepath.Join(tb.TempDir(), "s"), "unix://"
	}
	listener, err := net.Listen(network, address)
	require.NoError(tb, err)
	server := grpc.NewServer(grpc.ForceServerCodecV2(pooledCodec{pool: &buffers}), grpc.MaxRecvMsgSize(math.MaxInt32))
	defer server.Stop()
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "compare.Unary", Methods: []grpc.MethodDesc{{
		MethodName: "Echo",
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			buf := buffers.Get().(*[]byte)
			return buf, decode(*buf)
		},
	}}}, nil)
	go server.Serve(listener) //nolint:errcheck // the client reports a server that has stopped
	parent.Tell(serverAddresses{scheme + listener.Addr().String(), w.Address()})
	parent.Linger()
}

// pooledCodec is rawCodec for replies that go back to a pool once gRPC has sent them.
type pooledCodec struct {
	rawCodec
	pool *sync.Pool
}

func (c pooledCodec) Marshal(message any) (grpcmem.BufferSlice, error) {
	return grpcmem.BufferSlice{grpcmem.NewBuffer(message.(*[]byte), c)}, nil
}

func (c pooledCodec) Get(int) *[]byte { return c.pool.Get().(*[]byte) }
func (c pooledCodec) Put(buf *[]byte) { c.pool.Put(buf) }

// callRate returns the calls a second of all the callers together.
func callRate(tb testing.TB, size int, call func(request, reply []byte) error) float64 {
	request, replies := pattern(size), bytes.Repeat([]byte{1}, callers*size)
	var calls atomic.Int64
	var stop atomic.Bool
	var running sync.WaitGroup
	start := time.Now()
	time.AfterFunc(time.Second/2, func() { stop.Store(true) })
	for i := range callers {
		running.Go(func() {
			var made int64
			for more := true; more; more = !stop.Load() {
				if err := call(request, replies[i*size:][:size]); err != nil {
					tb.Error(err)
					return
				}
				made++
			}
			calls.Add(made)
		})
	}
	running.Wait()
	took := time.Since(start)
	assert.True(tb, bytes.Equal(bytes.Repeat(request, callers), replies), "a reply is not its request")
	return float64(calls.Load()) / took.Seconds()
}
