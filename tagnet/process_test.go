package tagnet_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagnet"
	"github.com/tagwire/tagwire/worker"
)

// startServer runs serve in another process, and returns a way to dial it.
func startServer(tb testing.TB, lane string, serve func(l net.Listener)) (tagnet.Dialer, *testenv.Process) {
	server := testenv.NewRole(tb, "server", func(tb testing.TB, parent *testenv.Pipe) {
		w := workertest.New(tb, lane)
		go serve(listen(tb, newHost(tb, w)))
		parent.Tell(w.Address())
		parent.Linger()
	}).Start()
	to := testenv.Hear[worker.Address](server.Pipe)
	return tagnet.Dialer{Host: newHost(tb, workertest.New(tb, lane)), To: to, Service: "test"}, server
}

func TestHTTPBetweenProcesses(t *testing.T) {
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		dialer, _ := startServer(t, lane, func(l net.Listener) {
			_ = http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				_, _ = w.Write(body)
			}))
		})
		client := http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}, Timeout: testenv.Patience}
		defer client.CloseIdleConnections()
		var clients sync.WaitGroup
		for seed := range uint64(8) {
			clients.Go(func() {
				for _, size := range []int{0, 1, 5000, 2 * window, 10} {
					want := workertest.Pattern(seed, size)
					response, err := client.Post("http://anywhere/", "application/octet-stream", bytes.NewReader(want))
					if !assert.NoError(t, err) {
						return
					}
					got, err := io.ReadAll(response.Body)
					assert.NoError(t, err)
					assert.NoError(t, response.Body.Close())
					assert.True(t, bytes.Equal(want, got), "a body of %d bytes came back changed", size)
				}
			})
		}
		clients.Wait()
	})
}

func TestDeathOfPeerIsNoEOF(t *testing.T) {
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		dialer, server := startServer(t, lane, func(net.Listener) {})
		c, err := dialer.DialContext(server.Context(), "", "")
		require.NoError(t, err)
		server.Kill()
		_, err = c.Read(make([]byte, 1))
		require.ErrorIs(t, err, endpoint.ErrPeerFailed)
		_, err = c.Write([]byte("x"))
		require.ErrorIs(t, err, endpoint.ErrPeerFailed)
	})
}

// The long write is lost with its writer, while the short one and the end of the
// stream have arrived.
func TestReaderDoesNotPassOverALostWrite(t *testing.T) {
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		t.Setenv("TAGWIRE_EAGER_LIMIT", "1024")
		s := workertest.Pair(t, lane, func(s *workertest.Side) {
			s.Await("listening")
			c, err := newHost(s, s.Worker).Dial(s.Context(), s.Endpoint, "test")
			require.NoError(s, err)
			write(s, c, []byte("first"))
			write(s, c, make([]byte, 100<<10))
			write(s, c, []byte("last"))
			require.NoError(s, c.CloseWrite())
			s.Send(1, nil)
		})
		l := listen(t, newHost(t, s.Worker))
		s.Reach("listening")
		c, err := l.Accept()
		require.NoError(t, err)
		s.Expect(1, nil)
		s.Peer.Kill()
		<-s.Endpoint.Context().Done()
		got, err := io.ReadAll(c)
		require.ErrorIs(t, err, endpoint.ErrPeerFailed)
		assert.Equal(t, "first", string(got))
	})
}

// BenchmarkConn runs between two processes, beside a plain socket on loopback.
// The server answers with one byte for each batch of writes.
func BenchmarkConn(b *testing.B) {
	for _, lane := range []string{"shm", "tcp", "socket"} {
		for _, load := range []struct{ size, batch int }{{8, 1}, {4 << 10, 1024}, {32 << 10, 256}, {1 << 20, 16}} {
			b.Run(fmt.Sprintf("%s/%dx%d", lane, load.batch, load.size), func(b *testing.B) {
				buf := make([]byte, load.size)
				c := dialBenchmark(b, lane, func(l net.Listener) {
					c, err := l.Accept()
					for i := 1; err == nil; i++ {
						_, err = io.ReadFull(c, buf)
						if err == nil && i%load.batch == 0 {
							_, err = c.Write(buf[:1])
						}
					}
				})
				b.SetBytes(int64(load.size * load.batch))
				b.ReportAllocs()
				for b.Loop() {
					for range load.batch {
						if _, err := c.Write(buf); err != nil {
							b.Fatal(err)
						}
					}
					if _, err := c.Read(buf[:1]); err != nil {
						b.Fatal(err)
					}
				}
				require.NoError(b, c.Close())
			})
		}
	}
}

func dialBenchmark(b *testing.B, lane string, serve func(l net.Listener)) net.Conn {
	if lane != "socket" {
		dialer, server := startServer(b, lane, serve)
		c, err := dialer.DialContext(server.Context(), "", "")
		require.NoError(b, err)
		return c
	}
	server := testenv.NewRole(b, "server", func(tb testing.TB, parent *testenv.Pipe) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(tb, err)
		parent.Tell(l.Addr().String())
		serve(l)
	}).Start()
	c, err := net.Dial("tcp", testenv.Hear[string](server.Pipe))
	require.NoError(b, err)
	return c
}
