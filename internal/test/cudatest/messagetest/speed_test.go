package messagetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/worker"
)

// BenchmarkLongMessage sets messages between two processes on one GPU against plain copies
// within one of them. Its figures mean something only with TWTEST_GPU=1.
func BenchmarkLongMessage(b *testing.B) {
	const size = 256 << 20
	cudatest.Run(b, cudatest.Any, func(*cudatest.Machine) {
		s := workertest.Pair(b, "shm", func(s *workertest.Side) {
			data := allocOnGPU(s, size).Buffer()
			for count := 1; count > 0; count = testenv.Hear[int](s.Pipe) {
				for range count {
					s.Wait(s.Endpoint.ISendBuffer(1, data))
				}
			}
		}, worker.WithLanes("cuda", "shm"))
		dst, src := allocOnGPU(b, size), allocOnGPU(b, size)
		receive := func() { s.Wait(s.Worker.IRecvBuffer(dst.Buffer(), tagmatch.Tag(1))) }
		receive() // the first maps the sender's memory
		require.Equal(b, endpoint.WayCopy, s.Endpoint.Route().Way)

		s.Tell(b.N)
		b.ResetTimer()
		for range b.N {
			receive()
		}
		b.StopTimer()
		s.Tell(0)
		b.ReportMetric(size*float64(b.N)/b.Elapsed().Seconds()/1e9, "GB/s")
		b.ReportMetric(100*timeCopies(b, dst, src).Seconds()/b.Elapsed().Seconds(), "%-of-copy")
	})
}

func allocOnGPU(tb testing.TB, size int) cuda.Slice[byte] {
	tb.Helper()
	devices, err := cuda.Devices()
	require.NoError(tb, err)
	s, err := cuda.Alloc[byte](devices[0], size)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, s.Free()) })
	return s
}

// timeCopies returns how long b.N copies take, queued one behind the other.
func timeCopies(b *testing.B, dst, src cuda.Slice[byte]) time.Duration {
	b.Helper()
	span := func(s cuda.Slice[byte]) device.Span {
		span, err := gpu.Wrap(uint64(s.Pointer()), s.Len(), 0)
		require.NoError(b, err)
		return span
	}
	to, from := span(dst), span(src)
	queue, err := to.Device().NewQueue()
	require.NoError(b, err)
	defer func() { require.NoError(b, queue.Close()) }()
	copies := func(count int) time.Duration {
		start := time.Now()
		for range count {
			require.NoError(b, queue.Copy(to, from))
		}
		mark, err := queue.Mark()
		require.NoError(b, err)
		defer mark.Release()
		require.NoError(b, mark.Wait())
		return time.Since(start)
	}
	copies(1)
	return copies(b.N)
}
