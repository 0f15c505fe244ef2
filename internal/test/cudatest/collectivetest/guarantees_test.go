package collectivetest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/tl/mem"
)

var threeProcesses = layout{gpus: []int{0, 1, 0}, processes: true}

// held returns n bytes that will be set to value, once release has been called.
func (r rank) held(n int, value byte) (s cuda.Slice[byte], release func()) {
	library := cudatest.NewLibrary(r, r.gpu.Ordinal())
	stream := library.NewStream()
	s, err := upload(r, make([]byte, n)).On(cuda.Stream(stream))
	require.NoError(r, err)
	release = library.Hold(stream)
	library.Set(stream, s.Pointer(), n, value)
	return s, release
}

func TestACallStartsAfterItsStreamsAndHoldsUpNoOther(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		threeProcesses.start(t, func(r rank) {
			const n = 100000
			other := upload(r, slices.Repeat([]byte{1}, n))
			r.must(sumInPlace(r, other.Buffer())) // a real driver may wait for every stream to load a kernel
			dst, releaseDst := r.held(n, 99)
			src, releaseSrc := r.held(n, byte(r.Rank()+1))
			req := r.IAllReduce(dst.Buffer(), src.Buffer(), collectives.Sum)
			for _, release := range []func(){releaseSrc, releaseDst} {
				r.must(sumInPlace(r, other.Buffer()))
				assert.False(r, req.Test())
				require.NoError(r, r.Barrier(r.ctx))
				release()
			}
			r.must(req)
			holds(r, slices.Repeat([]byte{6}, n), dst, "the held call")
			holds(r, slices.Repeat([]byte{27}, n), other, "the calls that passed it")
		})
	})
}

func TestAHeldCallRunsOutOfTimeAndSaysWhy(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		threeProcesses.start(t, func(r rank) {
			r.allReduce(1)
			if r.Rank() != 1 {
				err := r.wait(sumInPlace(r, upload(r, make([]byte, 64)).Buffer()))
				assert.ErrorContains(r, err, "rank 1")
				assert.ErrorContains(r, err, "streams")
				r.Abort(nil)
				return
			}
			s, release := r.held(64, 1)
			defer release()
			ctx, cancel := context.WithTimeout(r.ctx, time.Millisecond)
			defer cancel()
			_, err := sumInPlace(r, s.Buffer()).Wait(ctx)
			assert.ErrorIs(r, err, context.DeadlineExceeded)
			r.Abort(nil)
		})
	})
}

func TestRanksThatDisagree(t *testing.T) {
	type disagreement struct {
		start func(r rank, s cuda.Slice[float32]) collectives.Request
		text  string
	}
	for name, odd := range map[string]disagreement{
		"memory": {func(r rank, s cuda.Slice[float32]) collectives.Request {
			return sumInPlace(r, mem.Of(make([]float32, s.Len())))
		}, "AllReduce(count 50000, float32, sum)"},
		"count": {func(r rank, s cuda.Slice[float32]) collectives.Request {
			return sumInPlace(r, s.Slice(0, 7).Buffer())
		}, "count 7"},
		"kind": {func(r rank, _ cuda.Slice[float32]) collectives.Request { return r.IBarrier() }, "Barrier"},
	} {
		for when, earlier := range map[string]int{"first": 0, "later": 1} {
			t.Run(name+" "+when, func(t *testing.T) {
				cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
					layout{gpus: []int{0, 1, 0}}.start(t, func(r rank) {
						for range earlier {
							r.allReduce(3)
						}
						require.NoError(r, r.Barrier(r.ctx))
						r.test.Meet("agreed")
						s := upload(r, r.values(50000))
						var err error
						if r.Rank() == 1 {
							err = r.wait(odd.start(r, s))
						} else {
							err = r.wait(sumInPlace(r, s.Buffer()))
						}
						assert.ErrorIs(r, err, collectives.ErrMismatch)
						assert.ErrorContains(r, err, "AllReduce(count 50000, float32, sum, on device memory)")
						assert.ErrorContains(r, err, odd.text)
						r.test.Meet("failed")
						r.Abort(nil)
					}).pass("agreed", "failed")
				})
			})
		}
	}
}

func TestBadBuffers(t *testing.T) {
	cudatest.Run(t, cudatest.Bridged, func(*cudatest.Machine) {
		devices, err := cuda.Devices()
		require.NoError(t, err)
		r := rank{TB: t, gpu: devices[1], ctx: t.Context()}
		elsewhere := upload(r, make([]int32, 4)).Buffer()
		r.gpu = devices[0]
		s, host := upload(r, make([]int32, 5)), mem.Of(make([]int32, 4))
		front, back := s.Slice(0, 4).Buffer(), s.Slice(1, 5).Buffer()
		for want, pair := range map[string][2]mem.Buffer{
			"dst is in host memory and src is on " + devices[0].UUID():               {host, front},
			"dst is on " + devices[0].UUID() + " and src is in host memory":          {front, host},
			"dst is on " + devices[0].UUID() + " and src is on " + devices[1].UUID(): {front, elsewhere},
			"dst and src overlap": {front, back},
		} {
			comms, err := collectives.Local(r.ctx, 1)
			require.NoError(t, err)
			r.Comm = comms[0]
			r.must(sumInPlace(r, host)) // the next call must not reuse its checks
			assert.ErrorContains(t, collectives.BatchSendRecv(r.ctx, r.Comm, collectives.SendTo(front, 0, 0), collectives.RecvFrom(back, 0, 0)), "overlap")
			assert.ErrorContains(t, r.wait(r.IAllReduce(pair[0], pair[1], collectives.Sum)), want)
			r.Abort(nil)
		}
	})
}

func TestCloseGivesEverythingBack(t *testing.T) {
	for _, topology := range []cudatest.Topology{cudatest.DGXA100, cudatest.PCIe} {
		t.Run(topology.Name, func(t *testing.T) {
			cudatest.Run(t, topology, func(m *cudatest.Machine) {
				ranks := layout{gpus: []int{0, 1}}.start(t, func(r rank) {
					s := upload(r, r.values(long))
					for range 2 { // the first leaves what the process keeps
						c, err := r.Split(r.ctx, 0, 0)
						require.NoError(r, err)
						r.must(c.IAllReduce(s.Buffer(), s.Buffer(), collectives.Avg))
						require.NoError(r, c.Close(r.ctx))
						r.test.Meet("closed")
					}
				})
				var before cudatest.Objects
				ranks.between("closed", func() { before = m.Live() })
				ranks.between("closed", func() {
					after := m.Live()
					assert.Equal(t, before.DeviceBytes, after.DeviceBytes)
					assert.Equal(t, before.Streams, after.Streams)
					assert.Less(t, after.PinnedBytes-before.PinnedBytes, longBytes*2)
				})
			})
		})
	}
}
