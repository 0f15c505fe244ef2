package scenarios_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	_ "github.com/tagwire/tagwire/tl/quic" // so that it gets its chance to be in the way
	"github.com/tagwire/tagwire/worker"
)

// An order is what a test asks of a worker on some host. With no field set, it
// is to accept a connection.
type order struct {
	Connect  *worker.Address `json:",omitempty"`
	Dial     string
	Outlast  bool // wait for the end of the last connection
	Again    bool // prove the last connection once more
	Describe bool // only report its last reconnect
}

// An outcome is a worker's reply. Its first has the address, or the error of making it.
type outcome struct {
	Address       *worker.Address `json:",omitempty"`
	Lane          string
	Err           string
	LastReconnect string
}

// workers declares the role of a worker that obeys orders. It must come first in its test.
func workers(t *testing.T) *testenv.Role {
	t.Parallel()
	return testenv.NewRole(t, "worker", func(tb testing.TB, test *testenv.Pipe) {
		w, err := worker.New(worker.WithListen(testenv.Hear[string](test)))
		if err != nil {
			test.Tell(outcome{Err: err.Error()})
			return
		}
		test.Tell(outcome{Address: new(w.Address())})
		s := &workertest.Side{TB: tb, Pipe: test, Worker: w}
		for { // until it is killed
			if o := testenv.Hear[order](test); o.Describe {
				test.Tell(outcome{LastReconnect: w.Snapshot().Endpoints[0].LastReconnect})
			} else if err := obey(s, o); err != nil {
				test.Tell(outcome{Err: err.Error()})
			} else {
				test.Tell(outcome{Lane: s.Endpoint.Lanes()[0]})
			}
		}
	})
}

// obey proves each new connection by a small and a large message each way.
func obey(s *workertest.Side, o order) (err error) {
	switch {
	case o.Outlast:
		<-s.Endpoint.Context().Done()
		err = context.Cause(s.Endpoint.Context())
		assert.ErrorIs(s, err, endpoint.ErrPeerFailed)
	case o.Again:
	case o.Connect != nil:
		s.Endpoint, err = s.Worker.Connect(s.Context(), *o.Connect)
	case o.Dial != "":
		s.Endpoint, err = s.Worker.Dial(s.Context(), o.Dial)
	default:
		s.Endpoint, err = s.Worker.Accept(s.Context())
	}
	if err != nil {
		return err
	}
	for _, size := range []int{8, 1 << 20} {
		data := workertest.Pattern(1, size)
		sent := s.Endpoint.ISend(1, data)
		s.Expect(1, data)
		s.Wait(sent)
	}
	return nil
}

// A remote is a worker on a host.
type remote struct {
	*testenv.Process
	outcome
	t *testing.T
}

// try starts a worker, which may fail to be made. listen may be empty.
func try(t *testing.T, role *testenv.Role, h *netlab.Host, listen string, env ...string) *remote {
	t.Helper()
	p := h.Start(role, env...)
	t.Cleanup(p.Kill)
	p.Tell(listen)
	return &remote{p, testenv.Hear[outcome](p.Pipe), t}
}

func start(t *testing.T, role *testenv.Role, h *netlab.Host, env ...string) *remote {
	t.Helper()
	r := try(t, role, h, "", env...)
	require.Empty(t, r.Err)
	return r
}

func (r *remote) do(o order) outcome {
	r.t.Helper()
	r.Tell(o)
	return testenv.Hear[outcome](r.Pipe)
}

// reach requires that an order connects r to another worker, and returns the lane.
func (r *remote) reach(to *remote, o order) string {
	r.t.Helper()
	to.Tell(order{Again: o.Again})
	got := r.do(o)
	require.Empty(r.t, got.Err)
	require.Equal(r.t, got, testenv.Hear[outcome](to.Pipe))
	return got.Lane
}

func (r *remote) connect(to *remote) string {
	r.t.Helper()
	return r.reach(to, order{Connect: to.Address})
}

// failure returns the error of connecting to another worker.
func (r *remote) failure(to *remote) string {
	r.t.Helper()
	return r.do(order{Connect: to.Address}).Err
}

// patient makes a worker wait for a silent address for longer than a test may
// take. So a test that passes has not waited for one, however slow the machine.
var patient = fmt.Sprint("TAGWIRE_CONNECT_TIMEOUT=", testenv.Patience+time.Minute)

// twoHosts returns hosts at 10.0.0.1 and 10.0.0.2.
func twoHosts(t *testing.T) (a, b *netlab.Host, link *netlab.Link) {
	t.Helper()
	a, b = netlab.NewHost(t, "a"), netlab.NewHost(t, "b")
	return a, b, netlab.Connect(a, b, "eth0", "10.0.0.1/24", "10.0.0.2/24")
}
