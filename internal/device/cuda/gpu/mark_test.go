package gpu_test

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/driver"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

func markOf(t *testing.T, stream uintptr) device.Mark {
	t.Helper()
	m, err := devices(t)[0].MarkStream(device.Stream(stream))
	require.NoError(t, err)
	return m
}

func isReached(t *testing.T, m device.Mark) bool {
	t.Helper()
	reached, err := m.Reached()
	require.NoError(t, err)
	return reached
}

// woken returns a channel that m's notice closes.
func woken(m device.Mark) <-chan struct{} {
	c := make(chan struct{})
	m.Notify(sync.OnceFunc(func() { close(c) }))
	return c
}

func await(t *testing.T, c <-chan struct{}) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(testenv.Patience):
		t.Fatal("no notice came")
	}
}

func TestMarksWakeInTheStreamsOrder(t *testing.T) {
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		library := cudatest.NewLibrary(t, 0)
		stream := library.NewStream()
		assert.True(t, isReached(t, markOf(t, stream)), "an idle stream")

		releaseEarly := library.Hold(stream)
		early := markOf(t, stream)
		releaseLate := library.Hold(stream)
		late := markOf(t, stream)
		lateWoken := woken(late)
		time.Sleep(10 * time.Millisecond) // for the watcher to fall asleep
		earlyWoken := woken(early)
		assert.False(t, isReached(t, early))

		releaseEarly()
		await(t, earlyWoken)
		assert.True(t, isReached(t, early))
		assert.False(t, isReached(t, late))
		await(t, woken(early))

		releaseLate()
		await(t, lateWoken)
		assert.NoError(t, late.Wait())
	})
}

func TestManyMarksShareOneSleepingWatcher(t *testing.T) {
	cudatest.Run(t, cudatest.PCIe, func(m *cudatest.Machine) {
		library := cudatest.NewLibrary(t, 0)
		stream := library.NewStream()
		release, goroutines := library.Hold(stream), runtime.NumGoroutine()
		marks, notices := make([]device.Mark, 200), make([]<-chan struct{}, 200)
		for i := range marks {
			marks[i] = markOf(t, stream)
			notices[i] = woken(marks[i])
		}
		require.Eventually(t, func() bool { return m.Calls("cuEventSynchronize") == 1 }, testenv.Patience, time.Millisecond)
		assert.Less(t, runtime.NumGoroutine(), goroutines+10)
		assert.Zero(t, m.Calls("cuEventQuery"))

		marks[0].Release() // which the watcher is sleeping on
		marks[50].Release()
		release()
		await(t, notices[len(marks)-1])
		for _, mark := range marks {
			mark.Release()
		}
		assert.Eventually(t, func() bool { return m.Live().Events == 0 }, testenv.Patience, time.Millisecond)
	})
}

func TestALostDeviceWakesItsMarks(t *testing.T) {
	cudatest.Run(t, cudatest.PCIe, func(m *cudatest.Machine) {
		d := devices(t)[0]
		s := holding(t, d, random(16))
		q, err := d.NewQueue()
		require.NoError(t, err)
		resume := m.Stall(0)
		require.NoError(t, q.Copy(s.Part(0, 8), s.Part(8, 8)))
		mark, err := q.Mark()
		require.NoError(t, err)
		notice := woken(mark)

		m.Lose(0)
		resume()
		await(t, notice)
		reached, err := mark.Reached()
		assert.True(t, reached)
		assert.ErrorIs(t, err, driver.ErrECC)
		assert.ErrorContains(t, mark.Wait(), "GPU 0")
	})
}

func TestAbandonedWaitsLeaveOneWatcher(t *testing.T) {
	cudatest.Run(t, cudatest.PCIe, func(m *cudatest.Machine) {
		library := cudatest.NewLibrary(t, 0)
		stream := library.NewStream()
		release := library.Hold(stream)
		for range 20 {
			mark := markOf(t, stream)
			woken(mark)
			time.Sleep(time.Millisecond) // for a watcher to fall asleep
			mark.Release()
		}
		assert.LessOrEqual(t, m.Calls("cuEventSynchronize"), 1)
		last := woken(markOf(t, stream))
		release()
		await(t, last)
	})
}

func TestAFailedQueryStillOutlastsTheWork(t *testing.T) {
	cudatest.Run(t, cudatest.PCIe, func(m *cudatest.Machine) {
		d, want := devices(t)[0], random(16)
		s := holding(t, d, want)
		pinned, err := d.AllocPinned(len(want))
		require.NoError(t, err)
		q, err := d.NewQueue()
		require.NoError(t, err)
		time.AfterFunc(20*time.Millisecond, m.Stall(0))
		require.NoError(t, q.Download(pinned, s))
		mark, err := q.Mark()
		require.NoError(t, err)

		m.Fail("cuEventQuery", 1, cudatest.Unknown)
		reached, err := mark.Reached()
		assert.True(t, reached)
		assert.ErrorIs(t, err, driver.ErrUnknown)
		assert.Equal(t, want, pinned)
		assert.NoError(t, d.FreePinned(pinned))
	})
}
