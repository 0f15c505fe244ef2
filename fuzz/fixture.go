package fuzz

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

const (
	eagerLimit  = tl.MinBody // of the workers in a fixture
	ampleCredit = 1 << 24
)

// Tags that a fixture reserves. They are far from the round numbers that a fuzzed peer tries,
// whose messages would otherwise match the fixture's receives.
const (
	bystanderTag = 0x5ce9e<<24 + iota
	earlierTag
	neverTag
)

// A fixture is a live worker and a scripted peer.
type fixture struct {
	*testing.T
	ctx     context.Context
	can     abilities
	worker  *worker.Worker
	address script.Address // the worker's
	peer    *script.Peer
	buffers [][]byte // from mem.Alloc

	// These are set once the two are connected.
	link          *script.Link
	endpoint      *endpoint.Endpoint
	announcements uint64             // that the peer has made
	requests      uint64             // that the peer has sent
	puts          uint64             // that the peer has sent
	mustFail      []endpoint.Request // must fail when the connection does
	holdsEarlier  bool               // the worker has a whole message with earlierTag
}

func newFixture(t *testing.T, can abilities, options ...worker.Option) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), script.Patience)
	s := &fixture{T: t, ctx: ctx, can: can}
	t.Cleanup(func() { // the last to run, when nothing uses the buffers
		cancel()
		for _, b := range s.buffers {
			assert.NoError(t, mem.Free(b))
		}
	})
	s.worker = s.newWorker(options...)
	address, err := s.worker.Address().MarshalBinary()
	require.NoError(t, err)
	s.address = script.ParseAddress(t, address)
	s.peer = script.NewPeer(t, can.lane)
	return s
}

// probe finds out what a lane can do.
func probe(t *testing.T, lane string) abilities {
	t.Helper()
	s := newFixture(t, abilities{lane: lane})
	s.connect()
	defer s.link.Close()
	can := abilities{lane: lane, maxBody: s.peer.MaxBody(), oneSided: s.link.OneSided != nil, maps: s.link.Mapper != nil, oneHost: s.peer.OneHost}
	if can.oneSided {
		var key []byte
		key, can.exposes = s.link.OneSided.Expose(nil, mem.Of(s.buffer(1)), tl.ReadAccess)
		if can.exposes {
			s.link.OneSided.Revoke(key)
		}
	}
	return can
}

// newWorker makes a worker whose frames do not depend on the lane's costs.
func (s *fixture) newWorker(options ...worker.Option) *worker.Worker {
	s.Helper()
	return workertest.New(s, s.can.lane, append([]worker.Option{
		worker.WithSetting("TAGWIRE_EAGER_LIMIT", "1k"),
		worker.WithSetting("TAGWIRE_RENDEZVOUS", "pieces"),
		worker.WithSetting("TAGWIRE_LIVENESS", "off"),
		worker.WithSetting("TAGWIRE_SPIN", "0"),
	}, options...)...)
}

// addBystander connects a third worker, and returns a check that it can still exchange
// messages.
func (s *fixture) addBystander() (stillServed func()) {
	s.Helper()
	other := s.newWorker()
	far, err := other.Connect(s.ctx, s.worker.Address())
	require.NoError(s, err)
	near, err := s.worker.Accept(s.ctx)
	require.NoError(s, err)
	want := workertest.Pattern(bystanderTag, 2*eagerLimit)
	there, back := make([]byte, len(want)), make([]byte, len(want))
	fromAnySource := s.worker.IRecv(there, tagmatch.Tag(bystanderTag))
	return func() {
		s.Helper()
		require.NoError(s, endpoint.WaitAll(s.ctx,
			far.ISend(bystanderTag, want), fromAnySource,
			near.ISend(bystanderTag, want), other.IRecv(back, tagmatch.Tag(bystanderTag)),
		), "traffic with a bystander")
		workertest.RequireBytes(s, want, there)
		workertest.RequireBytes(s, want, back)
	}
}

// buffer returns n zero bytes of the sort that a one-sided lane can expose.
func (s *fixture) buffer(n int) []byte {
	s.Helper()
	b, err := mem.Alloc[byte](n)
	require.NoError(s, err)
	s.buffers = append(s.buffers, b)
	return b
}

// connect has the peer dial the worker and give it ample credit.
func (s *fixture) connect() {
	s.Helper()
	s.begin(s.peer.WireUp(s.address).Link(), ampleCredit)
}

// begin exchanges the first frames on a link that the peer dialed.
func (s *fixture) begin(link *script.Link, credit uint64) {
	s.Helper()
	s.exchangeCredit(link, credit)
	var err error
	s.endpoint, err = s.worker.Accept(s.ctx)
	require.NoError(s, err)
}

func (s *fixture) exchangeCredit(link *script.Link, credit uint64) {
	s.Helper()
	s.link = link
	first, ok := link.Receive()
	require.True(s, ok, "the worker dropped the link before its first frame")
	require.Equal(s, frame{Kind: script.Credit, W1: first.W1, W2: script.Answered}, first)
	link.Send(frame{Kind: script.Credit, W1: credit, W2: script.Answered})
}

// open has the worker dial an address.
func (s *fixture) open(to script.Address) {
	s.Helper()
	var address worker.Address
	require.NoError(s, address.UnmarshalBinary(to.Bytes()))
	var err error
	s.endpoint, err = s.worker.Open(address)
	require.NoError(s, err)
}

// await waits for a request. It does not use Wait, because a cancelled Wait might return the
// very error that a check expects.
func (s *fixture) await(r endpoint.Request) (endpoint.Status, error) {
	s.Helper()
	select {
	case <-r.Done():
	case <-s.ctx.Done():
		s.Fatal("an operation hangs")
	}
	return r.Wait(s.ctx)
}

func (s *fixture) requireSuccess(r endpoint.Request) endpoint.Status {
	s.Helper()
	status, err := s.await(r)
	require.NoError(s, err)
	return status
}

func (s *fixture) requireFailure(r endpoint.Request, want error) {
	s.Helper()
	_, err := s.await(r)
	require.ErrorIs(s, err, want)
}

// requireEnd waits for the endpoint's end, checks that the cause names the peer and is of
// each kind, and returns it.
func (s *fixture) requireEnd(kinds ...error) error {
	s.Helper()
	select {
	case <-s.endpoint.Context().Done():
	case <-s.ctx.Done():
		s.Fatal("the endpoint lives on")
	}
	cause := context.Cause(s.endpoint.Context())
	var named *endpoint.PeerError
	require.ErrorAs(s, cause, &named)
	require.Equal(s, s.endpoint.Peer(), named.Peer)
	for _, kind := range kinds {
		require.ErrorIs(s, cause, kind)
	}
	for _, r := range s.mustFail {
		_, err := s.await(r)
		for _, kind := range kinds {
			require.ErrorIs(s, err, kind, "a pending operation")
		}
	}
	if s.holdsEarlier {
		s.requireReceive(earlierTag, []byte("earlier"))
	}
	return cause
}
