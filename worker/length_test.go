package worker_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// sizesUpTo lists the sizes at which something is likely to change.
func sizesUpTo(limit int) (sizes []int) {
	for size := range 130 {
		sizes = append(sizes, size)
	}
	for size := 256; size < limit; size *= 2 {
		sizes = append(sizes, size-1, size, size+1)
	}
	return sizes
}

func checkEveryLength(t *testing.T, r route, limit int, opts ...worker.Option) {
	s := pair(t, r.lane, func(s *side) {
		buf := r.sendBuffer(s, limit)
		s.Send(1, nil)
		for _, size := range sizesUpTo(limit) {
			s.Send(1, workertest.Fill(buf[size%7:][:size], uint64(size)))
		}
	}, opts...)
	assert.Zero(t, s.Wait(s.Worker.IRecv(nil, tagmatch.Tag(1))).Len)
	buf := r.recvBuffer(t, limit)
	for _, size := range sizesUpTo(limit) {
		room := guard(buf[:size+128])
		require.Equal(t, size, s.Wait(s.Worker.IRecv(room[3:], tagmatch.Tag(1))).Len)
		workertest.RequireBytes(t, pattern(uint64(size), size), room[3:][:size])
		requireGuarded(t, room[:3])
		requireGuarded(t, room[3+size:])
	}
}

func TestEveryLengthArrivesWhole(t *testing.T) {
	everyRoute(t, workertest.AllLanes, func(t *testing.T, r route) { checkEveryLength(t, r, 1<<20, r.option()) })
}

func TestEveryLengthArrivesByRendezvous(t *testing.T) {
	everyRoute(t, workertest.AllLanes, func(t *testing.T, r route) {
		checkEveryLength(t, r, 1<<16, r.option(),
			worker.WithSetting("TAGWIRE_EAGER_LIMIT", "0"), worker.WithSetting("TAGWIRE_PIECE_SIZE", "100"))
	})
}

func TestEveryLengthArrivesUnderTheHighestEagerLimit(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		checkEveryLength(t, route{lane: lane}, 1<<20, worker.WithSetting("TAGWIRE_EAGER_LIMIT", "1G"))
	})
}

func TestShortBufferGetsWhatFits(t *testing.T) {
	const long = 600_000
	cases := []struct{ size, room int }{
		{1, 0}, {100, 99}, {8000, 1}, {long, 0}, {long, 1}, {long, 5000}, {long, long / 2}, {long, long - 1},
	}
	everyRoute(t, workertest.AllLanes, func(t *testing.T, r route) {
		s := pair(t, r.lane, func(s *side) {
			data := workertest.Fill(r.sendBuffer(s, long), 1)
			for _, c := range cases {
				for range 2 {
					s.Await("send")
					send := s.Endpoint.ISend(1, data[:c.size])
					s.Send(fenceTag, nil)
					assert.Equal(s, c.size, s.Wait(send).Len)
					s.Send(1, data[1:c.size])
				}
			}
		}, r.option())
		data, buf := pattern(1, long), r.recvBuffer(t, long+64)
		for _, c := range cases {
			for _, posted := range []bool{true, false} {
				var recv endpoint.Request
				room := guard(buf)[:c.room]
				if posted {
					recv = s.Worker.IRecv(room, tagmatch.Tag(1))
				}
				s.Reach("send")
				s.Expect(fenceTag, nil)
				if !posted {
					recv = s.Worker.IRecv(room, tagmatch.Tag(1))
				}
				status, err := recv.Wait(s.Context())
				require.ErrorIs(t, err, endpoint.ErrTruncated)
				var details *endpoint.TruncatedError
				require.ErrorAs(t, err, &details)
				assert.Equal(t, endpoint.TruncatedError{Len: c.size, Capacity: c.room}, *details)
				assert.Equal(t, endpoint.Status{Source: s.Endpoint.Peer(), Tag: 1, Len: c.size}, status)

				s.Expect(1, data[1:c.size])
				workertest.RequireBytes(t, data[:c.room], room)
				requireGuarded(t, buf[c.room:])
			}
		}
	})
}

// A layout scatters n bytes, a multiple of 12, over the first 2n of some memory.
type layout struct {
	name   string
	buffer func(memory []byte, n int) mem.Buffer
	offset func(i, n int) int // in the memory, of byte i
}

var layouts = []layout{
	{
		"contiguous",
		func(memory []byte, n int) mem.Buffer { return mem.Of(memory[:n]) },
		func(i, _ int) int { return i },
	},
	{
		"strided",
		func(memory []byte, n int) mem.Buffer { return mem.Strided(memory, n/12, 12, 17) },
		func(i, _ int) int { return i/12*17 + i%12 },
	},
	{
		"concatenated",
		func(memory []byte, n int) mem.Buffer {
			return mem.Concat(mem.Of(memory[n:][:n/3]), mem.Of([]byte{}), mem.Of(memory[:n-n/3]))
		},
		func(i, n int) int {
			if i < n/3 {
				return n + i
			}
			return i - n/3
		},
	},
}

// scatter lays data out in memory, with guard bytes between.
func (l layout) scatter(memory, data []byte, n int) []byte {
	memory = guard(memory[:2*n])
	for i, b := range data {
		memory[l.offset(i, n)] = b
	}
	return memory
}

func TestScatteredBuffersMeetAnyOther(t *testing.T) {
	sizes := []int{12, 3000, 132_000}
	everyRoute(t, workertest.AllLanes, func(t *testing.T, r route) {
		s := pair(t, r.lane, func(s *side) {
			memory := r.sendBuffer(s, 2*slices.Max(sizes))
			for _, n := range sizes {
				for _, from := range layouts {
					from.scatter(memory, pattern(1, n), n)
					for range 2 * len(layouts) {
						assert.Equal(s, n, s.Wait(s.Endpoint.ISendBuffer(1, from.buffer(memory, n))).Len)
					}
				}
			}
		}, r.option())
		memory := r.recvBuffer(t, 2*slices.Max(sizes))
		for _, n := range sizes {
			wants := map[string][2][]byte{}
			for _, to := range layouts {
				wants[to.name] = [2][]byte{
					to.scatter(make([]byte, 2*n), pattern(1, n), n),
					to.scatter(make([]byte, 2*n), pattern(1, n)[:n-12], n-12),
				}
			}
			for _, from := range layouts {
				for _, to := range layouts {
					for i, room := range []int{n, n - 12} {
						status, err := s.Worker.IRecvBuffer(to.buffer(guard(memory[:2*n]), room), tagmatch.Tag(1)).Wait(s.Context())
						if room == n {
							require.NoError(t, err, "%s to %s", from.name, to.name)
						} else {
							require.ErrorIs(t, err, endpoint.ErrTruncated, "%s to %s", from.name, to.name)
						}
						require.Equal(t, n, status.Len)
						workertest.RequireBytes(t, wants[to.name][i], memory[:2*room])
						requireGuarded(t, memory[2*room:2*n])
					}
				}
			}
		}
	})
}

func TestTypedBuffersAreCountedInBytes(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			matrix := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9}
			s.Wait(s.Endpoint.ISendBuffer(1, mem.Strided(matrix[1:], 3, 1, 3)))
		})
		column := make([]float64, 4)
		assert.Equal(t, 24, s.Wait(s.Worker.IRecvBuffer(mem.Of(column), tagmatch.Any())).Len)
		assert.Equal(t, []float64{2, 5, 8, 0}, column)
	})
}

func TestBadBuffersFailTheirRequestAlone(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			s.Send(1, []byte("kept"))
			s.Send(fenceTag, nil)
			s.Expect(1, []byte("first"))
		})
		s.Expect(fenceTag, nil)
		for _, bad := range []mem.Buffer{mem.Of([]*int{nil}), mem.Of([]string{}), mem.Strided(make([]byte, 4), 3, 2, 2)} {
			require.Error(t, bad.Err())
			for _, req := range []endpoint.Request{
				s.Endpoint.ISendBuffer(1, bad), s.Endpoint.ISendSync(1, bad), s.Worker.IRecvBuffer(bad, tagmatch.Any()),
			} {
				_, err := req.Wait(s.Context())
				require.ErrorIs(t, err, bad.Err())
			}
		}
		s.Send(1, []byte("first"))
		s.Expect(1, []byte("kept"))
	})
}
