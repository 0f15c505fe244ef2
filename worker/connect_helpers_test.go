package worker_test

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

const (
	// bulky is a length that goes by rendezvous on every lane.
	bulky = 1 << 20
	// In the binary form of an address, the key lies between these offsets and
	// the TCP location follows it.
	keyStart, keyEnd = 9, 41
)

var (
	onLoopback   = worker.WithListen("127.0.0.1:0")
	sharedSecret = worker.WithSecret([]byte("correct horse battery staple"))
)

// endsIn returns a context that ends after d.
func endsIn(tb testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	tb.Cleanup(cancel)
	return ctx
}

// unhurried returns a context that ends only if the test hangs.
func unhurried(tb testing.TB) context.Context { return endsIn(tb, testenv.Patience) }

// newSide makes a worker with one lane and returns it, not yet connected, with
// the address of the worker that the other end of the pipe has made likewise.
func newSide(tb testing.TB, pipe *testenv.Pipe, lane string, opts ...worker.Option) (*side, worker.Address) {
	tb.Helper()
	s := &side{TB: tb, Pipe: pipe, Worker: workertest.New(tb, lane, opts...)}
	s.Tell(s.Worker.Address())
	return s, testenv.Hear[worker.Address](pipe)
}

// startOn plays a role in a process, or for the self lane in a goroutine.
func startOn(lane string, role *testenv.Role) *testenv.Process {
	if lane == "self" {
		return role.Go()
	}
	return role.Start()
}

func connectSide(s *side, to worker.Address) {
	s.Helper()
	var err error
	s.Endpoint, err = s.Worker.Connect(s.Context(), to)
	require.NoError(s, err)
}

func acceptSide(s *side) {
	s.Helper()
	var err error
	s.Endpoint, err = s.Worker.Accept(s.Context())
	require.NoError(s, err)
}

// dialRole is Role.Connect by Dial. via maps the role's port to the one to dial.
func dialRole(tb testing.TB, role *workertest.Role, w *worker.Worker, via func(hostport string) string) *side {
	tb.Helper()
	peer := role.Start()
	ep, err := w.Dial(peer.Context(), via(hostportOf(tb, testenv.Hear[worker.Address](peer.Pipe))))
	require.NoError(tb, err)
	peer.Await("accepted")
	return &side{TB: tb, Pipe: peer.Pipe, Worker: w, Endpoint: ep, Peer: peer}
}

// listeningAt returns where a worker is dialed, which must be on loopback.
func listeningAt(tb testing.TB, w *worker.Worker) string {
	tb.Helper()
	require.NotNil(tb, w.ListenAddr())
	hostport := w.ListenAddr().String()
	require.True(tb, netip.MustParseAddrPort(hostport).Addr().IsLoopback(), hostport)
	return hostport
}

// hostportOf is listeningAt for a worker of which only the address is at hand.
func hostportOf(tb testing.TB, a worker.Address) string {
	tb.Helper()
	data, err := a.MarshalBinary()
	require.NoError(tb, err)
	location, _, err := tcpnet.ParseLocation(data[keyEnd:])
	require.NoError(tb, err)
	candidates := location.Candidates()
	require.NotEmpty(tb, candidates)
	for _, c := range candidates {
		require.True(tb, netip.MustParseAddrPort(c).Addr().IsLoopback(), c)
	}
	return candidates[0]
}

// swapMessages sends n bytes each way at once. Both sides call it.
func swapMessages(s *side, n int) {
	s.Helper()
	const tag = 1 << 40
	sent := s.Endpoint.ISend(tag, pattern(s.Worker.Address().Peer().Uint64(), n))
	s.Expect(tag, pattern(s.Endpoint.Peer().Uint64(), n))
	s.Wait(sent)
}

// requireEnd waits for the connection to end, which must be for a given reason.
func requireEnd(s *side, kinds ...error) {
	s.Helper()
	select {
	case <-s.Endpoint.Context().Done():
	case <-s.Context().Done():
		s.Fatalf("the connection has not ended: %v", context.Cause(s.Context()))
	}
	assertBlames(s, context.Cause(s.Endpoint.Context()), kinds...)
}

// assertBlames checks that err is of the given kinds and names the other side.
func assertBlames(s *side, err error, kinds ...error) {
	s.Helper()
	for _, kind := range kinds {
		assert.ErrorIs(s, err, kind)
	}
	var blame *endpoint.PeerError
	if assert.ErrorAs(s, err, &blame) {
		assert.Equal(s, s.Endpoint.Peer(), blame.Peer)
		assert.ErrorContains(s, err, blame.Peer.String())
		if lanes := s.Endpoint.Lanes(); len(lanes) > 0 {
			assert.Equal(s, lanes[0], blame.Lane)
		}
	}
}

// outcomeOf collects a request and returns its error.
func outcomeOf(s *side, r endpoint.Request) error {
	_, err := r.Wait(s.Context())
	return err
}

// recvNamed posts a receive that takes a tag from the other side alone.
func recvNamed(s *side, tag uint64, n int) endpoint.Request {
	return s.Worker.IRecv(make([]byte, n), tagmatch.Tag(tag).From(s.Endpoint.Peer()))
}

// errorOf drops the first of two results.
func errorOf[T any](_ T, err error) error { return err }
