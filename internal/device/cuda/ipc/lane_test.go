package ipc_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/device/cuda/ipc"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/tl/lanetest"
	"github.com/tagwire/tagwire/worker"
)

// size is too long for an eager message.
const size = 64 << 10

// A side is a worker with the cuda lane.
type side struct{ *workertest.Side }

// connect starts the other side, in a process with the given environment unless lane is self.
func connect(t *testing.T, lane string, other func(s side), env ...string) side {
	lanes := worker.WithLanes("cuda", lane)
	t.Setenv("TAGWIRE_EAGER_LIMIT", "1024")
	role := workertest.NewRole(t, "other", lane, func(s *workertest.Side) { other(side{s}) }, lanes)
	return side{role.Connect(workertest.New(t, lane, lanes), env...)}
}

func (s side) alloc(ordinal, n int) cuda.Slice[byte] {
	b, err := cuda.Alloc[byte](s.gpu(ordinal), n)
	require.NoError(s, err)
	return b
}

func (s side) gpu(ordinal int) cuda.Device {
	devices, err := cuda.Devices()
	require.NoError(s, err)
	return devices[ordinal]
}

func (s side) wrap(address uintptr) cuda.Slice[byte] {
	b, err := cuda.Wrap[byte](address, size, 0)
	require.NoError(s, err)
	return b
}

// send fills b with the pattern of a round, and sends it.
func (s side) send(b cuda.Slice[byte], round int) {
	require.NoError(s, b.CopyFrom(s.Context(), workertest.Pattern(uint64(round), b.Len())))
	s.Wait(s.Endpoint.ISendBuffer(1, b.Buffer()))
}

func (s side) post(b cuda.Slice[byte]) endpoint.Request {
	return s.Worker.IRecvBuffer(b.Buffer(), tagmatch.Tag(1))
}

// receive wants the pattern of a round, and returns the way that it came.
func (s side) receive(b cuda.Slice[byte], round int) endpoint.Way {
	s.Wait(s.post(b))
	got := make([]byte, b.Len())
	require.NoError(s, b.CopyTo(s.Context(), got))
	workertest.RequireBytes(s, workertest.Pattern(uint64(round), b.Len()), got)
	return s.Endpoint.Route().Way
}

func eventually(tb testing.TB, what string, holds func() bool) {
	require.Eventually(tb, holds, testenv.Patience, time.Millisecond, what)
}

func TestLane(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		lanetest.Run(t, tl.Driver{Open: func(c tl.Config) (tl.Lane, error) { return ipc.NewLane(c), nil }})
	})
}

func TestRoutes(t *testing.T) {
	for lane, ways := range map[string][]endpoint.Way{"self": {endpoint.WayCopy, endpoint.WayPeer, endpoint.WayPeer}, "shm": {endpoint.WayCopy, endpoint.WayPeer, endpoint.WayHost}} {
		t.Run(lane, func(t *testing.T) {
			cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
				s := connect(t, lane, func(s side) {
					b := s.alloc(0, 3*size).Slice(size+1, 2*size+1)
					for round := range ways {
						s.send(b, round)
					}
				})
				for round, gpu := range []int{0, 1, 5} { // the same, a linked one, and one with no link
					assert.Equal(t, ways[round], s.receive(s.alloc(gpu, size), round))
					if ways[round] == endpoint.WayPeer {
						assert.Equal(t, [][]string{{m.Name(0), m.Name(gpu)}}, s.Endpoint.Route().Paths)
					}
				}
				assert.Equal(t, size, m.Traffic().NVLink[0][1])
			})
		})
	}
}

func TestProcessesThatSeeOnlyTheirOwnGPU(t *testing.T) {
	cudatest.Run(t, cudatest.Bridged, func(m *cudatest.Machine) {
		s := connect(t, "shm", func(s side) {
			b := s.alloc(0, size)
			s.send(b, 0)
			s.receive(b, 1)
		}, m.Visible(1))
		b := s.alloc(0, size)
		assert.Equal(t, endpoint.WayHost, s.receive(b, 0), "ordinal 0 is another GPU in each")
		s.send(b, 1)
	}, "CUDA_VISIBLE_DEVICES=0")
}

func TestAFailedCallCostsOneMessageItsRoute(t *testing.T) {
	functions := []string{"cuIpcGetMemHandle", "cuIpcOpenMemHandle", "cuMemcpyDtoDAsync"}
	const rounds = 3
	cudatest.Run(t, cudatest.Any, func(m *cudatest.Machine) {
		m.Calls("cuInit") // skips on a real GPU
		s := connect(t, "shm", func(s side) {
			for round := range len(functions) * rounds * rounds {
				s.Await("next")
				s.send(s.alloc(0, size), round)
			}
		})
		b, round := s.alloc(0, size), 0
		for _, function := range functions {
			for failing := range rounds {
				m.Fail(function, failing+1, cudatest.Unknown)
				for i := range rounds {
					s.Reach("next")
					assert.Equal(t, i == failing, s.receive(b, round) == endpoint.WayHost, "message %d, when call %d of %s fails", i, failing, function)
					round++
				}
			}
		}
	})
}

func TestMemoryThatCannotBeExportedIsStaged(t *testing.T) {
	for lane, way := range map[string]endpoint.Way{"self": endpoint.WayCopy, "shm": endpoint.WayHost} {
		t.Run(lane, func(t *testing.T) {
			cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
				s := connect(t, lane, func(s side) {
					library := cudatest.NewLibrary(s, 0)
					for round, alloc := range []func(int) uintptr{library.AllocManaged, library.Alloc, library.AllocPool, library.Alloc} {
						s.send(s.wrap(alloc(size)), round)
					}
				})
				b := s.alloc(0, size)
				for round, want := range []endpoint.Way{way, endpoint.WayCopy, way, endpoint.WayCopy} {
					assert.Equal(t, want, s.receive(b, round))
				}
			})
		})
	}
}

func TestAStoppedReadQueuesNoMore(t *testing.T) {
	const long = 8 * ipc.PeerPiece
	cudatest.Run(t, cudatest.Any, func(m *cudatest.Machine) {
		resume := m.Stall(1)
		s := connect(t, "shm", func(s side) {
			b := s.alloc(0, long)
			r := s.Endpoint.ISendBuffer(1, b.Buffer())
			s.Await("reading")
			r.Cancel()
			_, err := r.Wait(s.Context())
			require.ErrorIs(s, err, context.Canceled)
			require.NoError(s, b.Free())
			s.Send(2, []byte("cancelled"))
		})
		r := s.post(s.alloc(1, long))
		eventually(t, "the read begins", func() bool { return m.Calls("cuMemcpyPeerAsync")+m.Calls("cuMemcpyDtoDAsync") >= 2 })
		s.Reach("reading")
		s.Expect(2, []byte("cancelled"))
		assert.False(t, r.Test(), "the queue has yet to let go of the buffer")
		resume()
		_, err := r.Wait(s.Context())
		require.ErrorIs(t, err, endpoint.ErrAborted)
		assert.Equal(t, 2*ipc.PeerPiece, m.Traffic().NVLink[0][1])
	})
}
