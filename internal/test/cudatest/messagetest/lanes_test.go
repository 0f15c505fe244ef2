package messagetest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

// refusal returns why the side's endpoint does not use the cuda lane, or nil.
func (s *side) refusal() error {
	refusals := s.Endpoint.Refusals()
	if i := slices.IndexFunc(refusals, func(r *endpoint.LaneError) bool { return r.Lane == "cuda" }); i >= 0 {
		return refusals[i].Err
	}
	return nil
}

func TestTheCudaLaneNeedsAnother(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		_, err := worker.New(worker.WithLanes("cuda"))
		require.ErrorContains(t, err, "needs another lane beside it")
		assert.Nil(t, workertest.New(t, "shm", worker.WithLanes("cuda", "shm")).ListenAddr(), "nothing needs TCP")
	})
}

func TestOnlyOneSideHasTheCudaLane(t *testing.T) {
	each(t, []way{staged, direct}, func(t *testing.T, _ *cudatest.Machine, dialer way) {
		acceptor := way{"shm", !dialer.cuda}
		play := func(s *side, own way) {
			sent := s.load(workertest.Pattern(1, long)).send(1)
			s.expect(1, workertest.Pattern(1, long))
			s.Wait(sent)
			assert.Equal(s, endpoint.WayHost, s.Endpoint.Route().Way)
			assert.Equal(s, []string{"shm"}, s.Endpoint.Lanes())
			assert.Error(s, s.refusal())
			if own == dialer && own.cuda {
				assert.ErrorContains(s, s.refusal(), "the peer does not have it")
			}
		}
		role := workertest.NewRole(t, "other", "shm", func(s *workertest.Side) { play(newSide(s), acceptor) }, worker.WithLanes(acceptor.lanes()...))
		play(newSide(role.Connect(workertest.New(t, "shm", worker.WithLanes(dialer.lanes()...)))), dialer)
	})
}

func TestARefusedReadGoesThroughTheHostAndSaysWhy(t *testing.T) {
	each(t, []way{direct}, func(t *testing.T, m *cudatest.Machine, w way) {
		m.Calls("cuInit") // skips on a real GPU
		s := w.pair(t, func(s *side) {
			s.Wait(s.load(workertest.Pattern(1, long)).send(1))
			assert.ErrorContains(s, s.refusal(), "the peer could not read")
			s.Wait(s.load(workertest.Pattern(2, long)).send(1))
			assert.NoError(s, s.refusal())
			assert.Equal(s, w.lanes(), s.Endpoint.Lanes())
		})
		m.Fail("cuIpcOpenMemHandle", 1, cudatest.MapFailed)
		s.expect(1, workertest.Pattern(1, long))
		assert.Equal(t, endpoint.WayHost, s.Endpoint.Route().Way)
		assert.Equal(t, []string{"shm"}, s.Endpoint.Lanes())
		require.ErrorContains(t, s.refusal(), "cuIpcOpenMemHandle")

		s.expect(1, workertest.Pattern(2, long))
		assert.Equal(t, endpoint.WayCopy, s.Endpoint.Route().Way)
		assert.NoError(t, s.refusal())
	})
}

func TestPiecesCanBeAskedFor(t *testing.T) {
	each(t, []way{direct}, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) { s.Wait(s.load(workertest.Pattern(1, long)).send(1)) }, worker.WithSetting("RENDEZVOUS", "pieces"))
		s.expect(1, workertest.Pattern(1, long))
		assert.Equal(t, endpoint.WayHost, s.Endpoint.Route().Way)
	})
}
