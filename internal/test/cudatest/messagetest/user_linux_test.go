package messagetest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

var waysBesideCuda = []way{direct, {"tcp", true}, {"quic", true}}

// swap sends two messages each way: one before the lanes have greeted, and one after.
func (s *side) swap() {
	for seed := range uint64(2) {
		sent := s.load(workertest.Pattern(seed, long)).send(1)
		s.expect(1, workertest.Pattern(seed, long))
		s.Wait(sent)
	}
}

func TestTheSameUserIsLentHandlesBesideEveryLane(t *testing.T) {
	each(t, waysBesideCuda, func(t *testing.T, _ *cudatest.Machine, w way) {
		play := func(s *side) {
			s.swap()
			assert.Equal(s, endpoint.WayCopy, s.Endpoint.Route().Way)
		}
		play(w.pair(t, play))
	})
}

func TestAnotherUserIsLentNoHandle(t *testing.T) {
	testenv.NeedRoot(t)
	each(t, waysBesideCuda, func(t *testing.T, m *cudatest.Machine, w way) {
		m.Calls("cuInit") // skips on a real GPU
		play := func(s *side) {
			s.swap()
			assert.Equal(s, endpoint.WayHost, s.Endpoint.Route().Way)
			assert.ErrorContains(s, s.refusal(), "another user id")
		}
		lanes := worker.WithLanes(w.lanes()...)
		other := testenv.NewRole(t, "other", func(tb testing.TB, parent *testenv.Pipe) {
			s := newSide(&workertest.Side{TB: tb, Pipe: parent}) // loads the driver while its files can be read
			testenv.BecomeUser(tb, 1001)
			s.Worker = workertest.New(tb, w.lane, lanes)
			var err error
			s.Endpoint, err = s.Worker.Connect(s.Context(), testenv.Hear[worker.Address](parent))
			if assert.NoError(tb, err) {
				play(s)
			}
		}).Start()
		s := newSide(&workertest.Side{TB: t, Pipe: other.Pipe, Worker: workertest.New(t, w.lane, lanes)})
		other.Tell(s.Worker.Address())
		var err error
		s.Endpoint, err = s.Worker.Accept(s.Context())
		if assert.NoError(t, err) {
			play(s)
		}
		other.Wait()
		assert.Zero(t, m.Calls("cuIpcGetMemHandle"))
	})
}
