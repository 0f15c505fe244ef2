package messagetest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

func TestEveryLengthBetweenEveryKindOfMemory(t *testing.T) {
	sizes := []int{0, 1, short, 64<<10 + 1, 512 << 10, long}
	each(t, allWays, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) {
			for _, n := range sizes {
				b := s.load(workertest.Pattern(1, n))
				for range 3 {
					s.Wait(b.send(1))
				}
				s.Send(1, workertest.Pattern(2, n))
				s.Send(1, workertest.Fill(workertest.Alloc(s, n), 3)) // which the lane offers to be read
			}
		})
		assert.Zero(t, s.Endpoint.Route())
		for _, n := range sizes {
			want := workertest.Pattern(1, n)
			s.expect(1, want)
			if n == long && w.cuda {
				assert.Equal(t, endpoint.WayCopy, s.Endpoint.Route().Way)
				assert.Len(t, s.Endpoint.Route().Paths, 1)
			}
			s.Expect(1, want)
			writable := workertest.Alloc(t, n)
			s.Wait(s.Worker.IRecv(writable, tagmatch.Tag(1)))
			assert.True(t, string(want) == string(writable), "%d bytes", n)
			s.expect(1, workertest.Pattern(2, n))
			s.expect(1, workertest.Pattern(3, n))
		}
		assert.Equal(t, endpoint.Route{Way: endpoint.WayHost}, s.Endpoint.Route())
		assert.Equal(t, w.lanes(), s.Endpoint.Lanes())
	})
}

func TestScatteredHostMemory(t *testing.T) {
	each(t, []way{direct}, func(t *testing.T, _ *cudatest.Machine, w way) {
		want := workertest.Pattern(1, long)
		halves := func(b []byte) mem.Buffer { return mem.Concat(mem.Of(b[:777]), mem.Of(b[777:])) }
		s := w.pair(t, func(s *side) {
			b := s.zeros(long)
			s.Wait(b.recv(1))
			s.Wait(b.send(2))
		})
		s.Wait(s.Endpoint.ISendBuffer(1, halves(want)))
		got := make([]byte, long)
		s.Wait(s.Worker.IRecvBuffer(halves(got), tagmatch.Tag(2)))
		workertest.RequireBytes(t, want, got)
	})
}

func TestAWorkerSendsToItself(t *testing.T) {
	each(t, []way{staged, direct}, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(*side) {})
		var err error
		s.Endpoint, err = s.Worker.Connect(s.Context(), s.Worker.Address())
		require.NoError(t, err)
		for _, n := range []int{short, long} {
			sent := s.load(workertest.Pattern(1, n)).send(1)
			s.expect(1, workertest.Pattern(1, n))
			s.Wait(sent)
		}
		assert.Equal(t, w.cuda, s.Endpoint.Route().Way == endpoint.WayCopy)
	})
}

func TestTruncation(t *testing.T) {
	cases := [][2]int{{short, 7}, {long, 0}, {long, 7}, {long, 1<<20 + 3}}
	each(t, processWays, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) {
			for _, c := range cases {
				s.Wait(s.load(workertest.Pattern(1, c[0])).send(1))
			}
			s.Wait(s.load(workertest.Pattern(2, long)).send(1))
		})
		for _, c := range cases {
			size, room := c[0], c[1]
			b := s.zeros(size)
			status, err := b.first(room).recv(1).Wait(s.Context())
			require.ErrorIs(t, err, endpoint.ErrTruncated)
			assert.Equal(t, size, status.Len)
			workertest.RequireBytes(t, append(workertest.Pattern(1, room), make([]byte, size-room)...), b.read())
		}
		s.expect(1, workertest.Pattern(2, long))
	})
}

func TestProbedMessages(t *testing.T) {
	each(t, []way{staged, direct}, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) {
			s.Wait(s.load(workertest.Pattern(1, short)).send(1))
			s.Wait(s.load(workertest.Pattern(1, long)).send(1))
		})
		for _, n := range []int{short, long} {
			m, err := s.Worker.Probe(s.Context(), tagmatch.Any())
			require.NoError(t, err)
			b := s.zeros(m.Len)
			s.Wait(m.IRecvBuffer(b.buffer()))
			workertest.RequireBytes(t, workertest.Pattern(1, n), b.read())
		}
	})
}

func TestShortSendsNeedNoReceive(t *testing.T) {
	const count = 100
	each(t, []way{staged, direct}, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) {
			for i := range count {
				s.Wait(s.load(workertest.Pattern(uint64(i), short)).send(1))
			}
			s.Reach("sent")
		})
		s.Await("sent")
		for i := range count {
			s.expect(1, workertest.Pattern(uint64(i), short))
		}
	})
}

// Long messages take turns on a connection, and there are more receives than slabs.
func TestManyAtOnceInBoundedPinnedMemory(t *testing.T) {
	sizes := []int{5 << 20, 5<<20 + 1}
	for i := range 20 {
		sizes = append(sizes, short, 100_000+i)
	}
	exchange := func(s *side) {
		var requests []endpoint.Request
		var into, from []block
		for i, n := range sizes {
			into, from = append(into, s.zeros(n)), append(from, s.load(workertest.Pattern(uint64(i), n)))
		}
		for i := range sizes {
			requests = append(requests, into[i].recv(1), from[i].send(1))
		}
		require.NoError(s, endpoint.WaitAll(s.Context(), requests...))
		for i, n := range sizes {
			workertest.RequireBytes(s, workertest.Pattern(uint64(i), n), into[i].read())
		}
	}
	each(t, []way{staged, direct, {"tcp", false}}, func(t *testing.T, m *cudatest.Machine, w way) {
		s := w.pair(t, exchange, worker.WithSetting("STREAMS", "3"))
		exchange(s)
		if !cudatest.Real() {
			assert.LessOrEqual(t, m.LiveIn(s.Peer.Pid()).PinnedBytes, 17<<20)
			assert.Zero(t, m.Traffic().PageableCopies)
		}
	})
}
