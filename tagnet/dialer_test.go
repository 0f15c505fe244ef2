package tagnet_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagnet"
	_ "github.com/tagwire/tagwire/tl/quic"
	"github.com/tagwire/tagwire/worker"
)

func TestDialerFindsARestartedServer(t *testing.T) {
	workertest.Each(t, append([]string{"quic"}, workertest.ProcessLanes...), func(t *testing.T, lane string) {
		type config struct{ Listen, Secret, Name string }
		role := testenv.NewRole(t, "server", func(tb testing.TB, parent *testenv.Pipe) {
			c := testenv.Hear[config](parent)
			w := workertest.New(tb, lane, worker.WithListen(c.Listen), worker.WithSecret([]byte(c.Secret)))
			l := listen(tb, newHost(tb, w))
			go func() {
				_ = http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.Name) }))
			}()
			parent.Tell(w.Address())
			parent.Await("stop")
		})
		free, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		require.NoError(t, free.Close())
		start := func(secret, name string) (*testenv.Process, worker.Address) {
			server := role.Start()
			server.Tell(config{free.Addr().String(), secret, name})
			return server, testenv.Hear[worker.Address](server.Pipe)
		}

		server, address := start("secret", "first")
		dialer := tagnet.Dialer{Host: newHost(t, workertest.New(t, lane)), To: address, Service: "test"}
		// Each request dials. One on a connection that was kept could be lost with its server.
		client := http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}, Timeout: testenv.Patience}
		get := func() string {
			response, err := client.Get("http://server/")
			if err != nil {
				return err.Error()
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return string(body)
		}
		assert.Equal(t, "first", get())

		server.Kill()
		server, _ = start("secret", "after a crash")
		assert.Equal(t, "after a crash", get())

		server.Reach("stop")
		server.Wait()
		server, _ = start("another secret", "a stranger")
		assert.Contains(t, get(), "wrong secret")

		server.Kill()
		server, _ = start("secret", "after a close")
		assert.Equal(t, "after a close", get())
		server.Reach("stop")
		server.Wait()
	})
}
