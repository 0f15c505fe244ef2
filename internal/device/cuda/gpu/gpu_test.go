package gpu_test

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/driver"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

func devices(tb testing.TB) []*gpu.Device {
	tb.Helper()
	all, err := gpu.Devices()
	require.NoError(tb, err)
	return all
}

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(b)
	return b
}

// holding returns memory on d that holds b.
func holding(tb testing.TB, d *gpu.Device, b []byte) device.Span {
	tb.Helper()
	s, err := d.Alloc(len(b))
	require.NoError(tb, err)
	require.NoError(tb, gpu.Write(tb.Context(), s, b))
	return s
}

func contents(tb testing.TB, s device.Span) []byte {
	tb.Helper()
	b := make([]byte, s.Len())
	require.NoError(tb, gpu.Read(tb.Context(), b, s))
	return b
}

// queued gives work to a new queue on d, and waits for it.
func queued(tb testing.TB, d *gpu.Device, work func(*gpu.Queue) error) error {
	tb.Helper()
	q, err := d.OpenQueue()
	require.NoError(tb, err)
	defer func() { require.NoError(tb, q.Close()) }()
	return work(q)
}

func TestDevicesMakeNoContext(t *testing.T) {
	cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
		all := devices(t)
		require.Len(t, all, 8)
		for i, d := range all {
			found, _ := gpu.Find(m.UUID(i))
			assert.Same(t, d, found)
			assert.Equal(t, cudatest.DGX1.Links[0][i], all[0].Wiring().To[d.UUID()])
			assert.Equal(t, i <= 4, all[0].CanAccess(d))
		}
		_, ok := gpu.Find(device.UUID{1})
		assert.False(t, ok)
		assert.Zero(t, m.Live())

		empty := m.Fill(3)
		_, err := all[3].Alloc(1)
		require.ErrorIs(t, err, driver.ErrOutOfMemory)
		empty()
		_, err = all[3].Alloc(1)
		require.NoError(t, err, "a failure to make the context was remembered")
		assert.Equal(t, 1, m.Live().Contexts)
	})
}

func TestCopyTakesALinkWhereThereIsOne(t *testing.T) {
	cudatest.Run(t, cudatest.DGX1, func(m *cudatest.Machine) {
		all, want := devices(t), random(5000)
		src := holding(t, all[0], want)
		for _, to := range []int{0, 1, 7} {
			dst := holding(t, all[to], make([]byte, len(want)))
			m.ResetTraffic()
			require.NoError(t, queued(t, all[to], func(q *gpu.Queue) error { return q.Copy(dst, src) }))
			traffic := m.Traffic()
			assert.Equal(t, to == 0, traffic.Local == len(want))
			assert.Equal(t, to == 1, traffic.NVLink[0][to] == len(want))
			assert.Equal(t, to == 7, traffic.PCIe > 0)
			assert.Equal(t, want, contents(t, dst))
		}
		assert.ErrorIs(t, all[7].EnablePeer(all[0]), driver.ErrPeerUnsupported)
	})
}

func TestQueueRefusesBadWork(t *testing.T) {
	cudatest.Run(t, cudatest.PCIe, func(*cudatest.Machine) {
		all := devices(t)
		here, there := holding(t, all[0], random(8)), holding(t, all[1], random(8))
		q, err := all[0].OpenQueue()
		require.NoError(t, err)
		assert.ErrorContains(t, q.Copy(here.Part(0, 4), there), "8 bytes into 4")
		assert.ErrorContains(t, q.Reduce(reduce.Sum, reduce.Int32, here, here, here.Part(0, 4)), "8 and 4 bytes")
		assert.ErrorContains(t, q.Reduce(reduce.Sum, reduce.Int32, here, here, there), "operand on GPU 1")
		require.NoError(t, q.Close())
		assert.ErrorContains(t, q.Copy(here, there), "closed")
		assert.NoError(t, q.Close())
	})
}

func TestReduceAndDivide(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		bytesOf := func(s ...float32) []byte {
			b, _ := mem.Of(s).Bytes()
			return b
		}
		d := devices(t)[0]
		a, b := holding(t, d, bytesOf(1, 2, 3, 4, 5)), holding(t, d, bytesOf(10, 20, 30, 40, 50))
		require.NoError(t, queued(t, d, func(q *gpu.Queue) error {
			require.NoError(t, q.Reduce(reduce.Sum, reduce.Float32, a, a, b))
			return q.Divide(reduce.Float32, a.Part(4, 12), 2)
		}))
		assert.Equal(t, bytesOf(11, 11, 16.5, 22, 55), contents(t, a))
	})
}

func TestAKernelIsTriedBeforeItsFirstUse(t *testing.T) {
	cudatest.Run(t, cudatest.PCIe, func(m *cudatest.Machine) {
		d := devices(t)[0]
		s := holding(t, d, []byte{1, 2})
		double := func(q *gpu.Queue) error { return q.Reduce(reduce.Sum, reduce.Uint8, s, s, s) }

		m.Fail("cuLaunchKernel", 1, cudatest.Unknown)
		require.ErrorIs(t, queued(t, d, double), driver.ErrUnknown)
		assert.Equal(t, []byte{1, 2}, contents(t, s))

		require.NoError(t, queued(t, d, double))
		assert.Greater(t, m.Traffic().Launches, 1)
		m.ResetTraffic()
		require.NoError(t, queued(t, d, double))
		assert.Equal(t, 1, m.Traffic().Launches)
		assert.Equal(t, []byte{4, 8}, contents(t, s))
	})
}

func TestFreeIsPutOffWhileHeld(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		d := devices(t)[0]
		s, wanted := holding(t, d, random(100)), 0
		d.Hold(s.Address(), func() { t.Error("a hold that was released heard of Free") })()
		first := d.Hold(s.Address(), func() { wanted++ })
		assert.ErrorContains(t, d.Free(s.Part(0, 50)), "not a whole allocation")

		require.NoError(t, d.Free(s))
		assert.Equal(t, 1, wanted)
		assert.ErrorContains(t, d.Free(s), "freed")
		second := d.Hold(s.Address(), func() { wanted++ })
		assert.Equal(t, 2, wanted, "a late hold")

		first()
		first()
		assert.Equal(t, 1, d.Settle(time.Millisecond))
		assert.Equal(t, random(100), contents(t, s))

		second()
		assert.Zero(t, d.Settle(testenv.Patience))
		_, err := gpu.Inspect(s)
		assert.ErrorContains(t, err, "not in a GPU's memory")
	})
}

func TestAnotherProcessMapsAnExport(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		const size = 2 << 20
		importer := testenv.NewRole(t, "importer", func(tb testing.TB, parent *testenv.Pipe) {
			d := devices(tb)[0]
			mapped, err := d.Map(testenv.Hear[driver.Handle](parent))
			require.NoError(tb, err)
			same := bytes.Equal(random(size), contents(tb, mapped))
			require.NoError(tb, d.Unmap(mapped))
			parent.Tell(same)
		})
		d := devices(t)[0]
		s := holding(t, d, random(size))
		a, err := gpu.Inspect(s.Part(1000, 10))
		require.NoError(t, err)
		assert.Equal(t, s.Address(), a.Base)
		handle, err := d.Export(a)
		require.NoError(t, err)

		child := importer.Start()
		child.Tell(handle)
		assert.True(t, testenv.Hear[bool](child.Pipe))

		managed, err := gpu.Inspect(device.NewSpan(d, uint64(cudatest.NewLibrary(t, 0).AllocManaged(8)), 8, 0))
		require.NoError(t, err)
		assert.NotEqual(t, a.ID, managed.ID)
		_, err = d.Export(managed)
		assert.ErrorIs(t, err, gpu.ErrNotExportable)
	})
}
