package workertest

import (
	"context"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/worker"
)

// The lanes that are always built in, and those of them that join processes.
var (
	AllLanes     = []string{"self", "shm", "tcp"}
	ProcessLanes = []string{"shm", "tcp"}
)

// OnlyLane may take the place of the lanes that [Each] is given. The build tag rdma,
// which scripts/rdma-test uses, sets it.
var OnlyLane string

// Each runs a subtest for each lane.
func Each(t *testing.T, lanes []string, test func(t *testing.T, lane string)) {
	t.Helper()
	if OnlyLane != "" {
		lanes = []string{OnlyLane}
	}
	for _, lane := range lanes {
		t.Run(lane, func(t *testing.T) {
			needLane(t, lane)
			test(t, lane)
		})
	}
}

// New makes a worker that has one lane and listens on loopback, unless opts say
// otherwise. It is closed when the test ends, which must not time out.
func New(tb testing.TB, lane string, opts ...worker.Option) *worker.Worker {
	tb.Helper()
	needLane(tb, lane)
	defaults := []worker.Option{worker.WithLanes(lane)}
	if lane != "self" && lane != "shm" {
		defaults = append(defaults, worker.WithListen("127.0.0.1:0"))
	}
	w, err := worker.New(append(defaults, opts...)...)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
		defer cancel()
		if tb.Failed() {
			cancel()
		}
		err := w.Close(ctx)
		assert.NotErrorIs(tb, ctx.Err(), context.DeadlineExceeded, "%v", err)
	})
	return w
}

func needLane(tb testing.TB, lane string) {
	tb.Helper()
	if lane == "shm" && runtime.GOOS != "linux" {
		testenv.Skip(tb, "the shm lane needs Linux")
	}
}

// A Side is one end of a connection, and the test or role that owns it. Pass it
// to assertions in place of a testing.T.
type Side struct {
	testing.TB
	*testenv.Pipe // to the other side

	Worker   *worker.Worker
	Endpoint *endpoint.Endpoint
	// Peer plays the other side. It is nil within a role.
	Peer *testenv.Process
}

// Context returns a context that ends if the other side fails or the test hangs.
func (s *Side) Context() context.Context { return s.Pipe.Context() }

// A Role is the other side of a test. It makes a worker, tells its address,
// accepts one connection and plays its part. It then keeps the worker open until
// the test ends or waits for it.
type Role struct {
	*testenv.Role
	tb   testing.TB
	lane string
}

// NewRole declares a role whose worker is made by [New].
func NewRole(tb testing.TB, name, lane string, play func(s *Side), opts ...worker.Option) *Role {
	tb.Helper()
	needLane(tb, lane)
	return &Role{tb: tb, lane: lane, Role: testenv.NewRole(tb, name, func(tb testing.TB, parent *testenv.Pipe) {
		w := New(tb, lane, opts...)
		parent.Tell(w.Address())
		ep, err := w.Accept(parent.Context())
		require.NoError(tb, err)
		parent.Reach("accepted")
		play(&Side{TB: tb, Pipe: parent, Worker: w, Endpoint: ep})
		parent.Linger()
	})}
}

// Connect starts the role, with any NAME=value pairs in its environment, and
// connects w to it. On the self lane the role is a goroutine.
func (r *Role) Connect(w *worker.Worker, env ...string) *Side {
	r.tb.Helper()
	if r.lane == "self" {
		return r.Join(w, r.Go())
	}
	return r.Join(w, r.Start(env...))
}

// Join is Connect for a role that the test has started in some other way.
func (r *Role) Join(w *worker.Worker, peer *testenv.Process) *Side {
	r.tb.Helper()
	ep, err := w.Connect(peer.Context(), testenv.Hear[worker.Address](peer.Pipe))
	require.NoError(r.tb, err)
	peer.Await("accepted")
	return &Side{TB: r.tb, Pipe: peer.Pipe, Worker: w, Endpoint: ep, Peer: peer}
}

// Pair connects a new worker to one that plays the other side, on a lane. Both
// get the same options.
func Pair(tb testing.TB, lane string, other func(s *Side), opts ...worker.Option) *Side {
	tb.Helper()
	s := NewRole(tb, "other", lane, other, opts...).Connect(New(tb, lane, opts...))
	require.Equal(tb, []string{lane}, s.Endpoint.Lanes())
	return s
}
