package forward_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/device/cuda/route"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/worker"
)

const (
	on   = "TAGWIRE_NVLINK_FORWARDING=on"
	long = 3<<20 + 13
)

// An order asks the sender for a message from a GPU.
type order struct {
	GPU  string
	Size int
	Seed uint64
}

func alloc(s *workertest.Side, uuid string, size int) cuda.Slice[byte] {
	devices, err := cuda.Devices()
	require.NoError(s, err)
	i := slices.IndexFunc(devices, func(d cuda.Device) bool { return d.UUID() == uuid })
	require.GreaterOrEqual(s, i, 0, "%s is hidden", uuid)
	b, err := cuda.Alloc[byte](devices[i], size)
	require.NoError(s, err)
	return b
}

func serve(s *workertest.Side) {
	for o := testenv.Hear[order](s.Pipe); o.Size > 0; o = testenv.Hear[order](s.Pipe) {
		whole := alloc(s, o.GPU, 3+o.Size)
		b := whole.Slice(3, whole.Len())
		require.NoError(s, b.CopyFrom(s.Context(), workertest.Pattern(o.Seed, o.Size)))
		s.Meet("loaded")
		s.Await("counting")
		s.Wait(s.Endpoint.ISendBuffer(o.Seed, b.Buffer()))
		require.NoError(s, whole.Free())
	}
}

// A receiver is a worker that orders messages from another.
type receiver struct {
	*workertest.Side
	machine *cudatest.Machine
	seed    uint64
}

func connect(t *testing.T, m *cudatest.Machine, lane string) *receiver {
	s := workertest.Pair(t, lane, serve, worker.WithLanes("cuda", lane))
	t.Cleanup(func() { s.Tell(order{}) })
	return &receiver{Side: s, machine: m}
}

// fetch moves a message between two GPUs, checks its bytes, and returns how they came.
func (r *receiver) fetch(from, to, size int) (endpoint.Route, cudatest.Traffic) {
	r.seed++
	r.Tell(order{r.machine.Name(from), size, r.seed})
	b := alloc(r.Side, r.machine.Name(to), size)
	r.Meet("loaded")
	r.machine.ResetTraffic()
	r.Reach("counting")
	r.Wait(r.Worker.IRecvBuffer(b.Buffer(), tagmatch.Tag(r.seed)))
	traffic := r.machine.Traffic()

	got := make([]byte, size)
	require.NoError(r, b.CopyTo(r.Context(), got))
	workertest.RequireBytes(r, workertest.Pattern(r.seed, size), got)
	require.NoError(r, b.Free())
	return r.Endpoint.Route(), traffic
}

// forwarded fetches a message that must cross the links of its route and nothing else.
func (r *receiver) forwarded(from, to, size int) (paths [][]string) {
	taken, traffic := r.fetch(from, to, size)
	name := fmt.Sprint(from, " to ", to)
	require.Equal(r, endpoint.WayForwarded, taken.Way, name)
	assert.Zero(r, traffic.PCIe, name)

	named, used := map[[2]string]bool{}, map[[2]string]bool{}
	for _, path := range taken.Paths {
		assert.Equal(r, []string{r.machine.Name(from), r.machine.Name(to)}, []string{path[0], path[len(path)-1]}, name)
		for i, next := range path[1:] {
			named[[2]string{path[i], next}] = true
		}
	}
	var gained, want [cudatest.MaxGPUs]int
	for a, row := range traffic.NVLink {
		for b, bytes := range row {
			if gained[a], gained[b] = gained[a]-bytes, gained[b]+bytes; bytes > 0 {
				used[[2]string{r.machine.Name(a), r.machine.Name(b)}] = true
			}
		}
	}
	want[from], want[to] = -size, size
	assert.Equal(r, want, gained, name)
	assert.Equal(r, used, named, name)
	return taken.Paths
}

// staged fetches a message that must go through the host.
func (r *receiver) staged(from, to, size int) cudatest.Traffic {
	taken, traffic := r.fetch(from, to, size)
	assert.NotEqual(r, endpoint.WayForwarded, taken.Way)
	assert.GreaterOrEqual(r, traffic.PCIe, size)
	return traffic
}

func TestEveryUnlinkedPairOfTheDGX1Forwards(t *testing.T) {
	cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
		r := connect(t, m, "shm")
		pairs := cudatest.DGX1.Unlinked()
		require.Len(t, pairs, 12)
		for _, p := range testenv.Sized(pairs, pairs[:2]) {
			assert.Greater(t, len(r.forwarded(p[0], p[1], long)), 1)
			r.forwarded(p[1], p[0], route.MinSize)
		}
	}, on)
}

func TestALongMessageTakesLongerPathsToo(t *testing.T) {
	for _, lane := range testenv.Sized([]string{"self", "tcp"}, []string{"self"}) {
		t.Run(lane, func(t *testing.T) {
			cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
				paths := connect(t, m, lane).forwarded(0, 7, 48<<20+1)
				assert.Contains(t, paths, []string{m.Name(0), m.Name(4), m.Name(7)})
				assert.True(t, slices.ContainsFunc(paths, func(p []string) bool { return len(p) == 4 }), paths)
			}, on)
		})
	}
}

func TestNothingElseIsForwarded(t *testing.T) {
	for name, c := range map[string]struct {
		topology cudatest.Topology
		setting  string
		to, size int
		direct   bool
	}{
		"by default":     {cudatest.DGX1, "TAGWIRE_NVLINK_FORWARDING=", 7, long, false},
		"short":          {cudatest.DGX1, on, 7, route.MinSize - 1, false},
		"linked":         {cudatest.DGX1, on, 1, long, true},
		"bridged":        {cudatest.Bridged, on, 1, long, true},
		"across bridges": {cudatest.Bridged, on, 2, long, false},
		"switched":       {cudatest.DGXA100, on, 7, long, true},
	} {
		t.Run(name, func(t *testing.T) {
			cudatest.Run(t, c.topology, func(m *cudatest.Machine) {
				taken, traffic := connect(t, m, "shm").fetch(0, c.to, c.size)
				assert.NotEqual(t, endpoint.WayForwarded, taken.Way)
				var want cudatest.Traffic
				if c.direct {
					want.NVLink[0][c.to] = c.size
				}
				assert.Equal(t, want.NVLink, traffic.NVLink)
				assert.Equal(t, 2, m.Live().Contexts, "a middle GPU has a context")
			}, c.setting)
		})
	}
}

func TestHiddenMiddleGPUsLeaveTheOrdinaryPath(t *testing.T) {
	cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
		assert.Zero(t, connect(t, m, "shm").staged(0, 7, long).NVLink)
	}, on, "CUDA_VISIBLE_DEVICES=7,0")
}

func TestABadMiddleGPULeavesTheOrdinaryPath(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(m *cudatest.Machine)
		begun bool
	}{
		"full":                 {spoil: func(m *cudatest.Machine) { m.Fill(4) }},
		"lost":                 {spoil: func(m *cudatest.Machine) { m.Lose(4) }},
		"source not mapped":    {spoil: func(m *cudatest.Machine) { m.FailAlways("cuIpcOpenMemHandle", cudatest.MapFailed) }},
		"lost in mid-transfer": {spoil: func(m *cudatest.Machine) { m.LoseAfter(4, 11) }, begun: true},
	} {
		t.Run(name, func(t *testing.T) {
			cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
				r := connect(t, m, "shm")
				c.spoil(m)
				assert.Equal(t, c.begun, r.staged(0, 7, long).NVLink[4][7] > 0)
				assert.Zero(t, r.staged(0, 7, long).NVLink)
			}, on, "CUDA_VISIBLE_DEVICES=0,4,7")
		})
	}
}

func TestLaterMessagesGoRoundALostGPU(t *testing.T) {
	cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
		r := connect(t, m, "shm")
		assert.Contains(t, slices.Concat(r.forwarded(0, 7, long)...), m.Name(4))
		m.Lose(4)
		r.fetch(0, 7, long)
		assert.NotContains(t, slices.Concat(r.forwarded(0, 7, long)...), m.Name(4))
	}, on)
}

func TestCloseDoesNotWaitForAKernelOnAMiddleGPU(t *testing.T) {
	cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
		r := connect(t, m, "shm")
		r.forwarded(0, 7, long)
		user := cudatest.NewLibrary(t, 1)
		defer user.Hold(user.NewStream())()
		closed := make(chan error, 1)
		go func() { closed <- r.Worker.Close(r.Context()) }()
		select {
		case err := <-closed:
			assert.NoError(t, err)
		case <-time.After(testenv.Patience):
			t.Error("Close waits for the kernel")
		}
	}, on, new(cudatest.Machine).Visible(0, 4, 7))
}

func TestTheOwnerOfAMiddleGPUTakesNoPart(t *testing.T) {
	cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
		role := testenv.NewRole(t, "owner", func(tb testing.TB, parent *testenv.Pipe) {
			gpu := cudatest.NewLibrary(tb, 0)
			defer gpu.Hold(gpu.NewStream())()
			parent.Reach("busy")
			parent.Linger()
		})
		r := connect(t, m, "shm")
		owner := role.Start(m.Visible(4))
		owner.Await("busy")
		owner.Stop()
		assert.Contains(t, slices.Concat(r.forwarded(0, 7, long)...), m.Name(4))
		owner.Continue()
	}, on)
}
