package staging

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/test/cudatest"
)

// stalledPeers is more than there are slabs.
const stalledPeers = maxSlabs + 4

// withStager runs a test under the engine's lock. It gets a span, and bytes enough to fill that
// and every slab.
func withStager(t *testing.T, test func(st *Stager, span device.Span, data []byte)) {
	t.Helper()
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		data := make([]byte, (maxSlabs+1)*slabSize)
		for i := range data {
			data[i] = byte(i%251 + 1)
		}
		gpus, err := gpu.Devices()
		require.NoError(t, err)
		span, err := gpus[0].Alloc(len(data))
		require.NoError(t, err)
		engine, err := progress.New(0)
		require.NoError(t, err)
		engine.Lock()
		st := New(engine, func(slow, then func()) {
			slow()
			if then != nil {
				then()
			}
		})
		defer st.Free(slog.New(slog.DiscardHandler))
		defer engine.Close()
		defer engine.Unlock()
		defer st.Stop()
		test(st, span, data)
	})
}

func newSource(st *Stager, span device.Span) *Source { return st.NewSource(span, nil, nil, func() {}) }

func flush(t *testing.T, st *Stager, target *Target) {
	flushed := false
	target.Flush(func() { flushed = true })
	for !flushed {
		st.Poll()
	}
	require.NoError(t, target.Err())
}

func TestSendersThatStallHoldUpNoUpload(t *testing.T) {
	withStager(t, func(st *Stager, span device.Span, data []byte) {
		var stalled []*Target
		for i := range stalledPeers { // Each sends one byte of two.
			target := st.NewTarget(span.Part(2*i, 2), nil, nil)
			target.Store(data[2*i:][:1], 0)
			stalled = append(stalled, target)
		}
		rest := data[2*stalledPeers:]
		healthy := st.NewTarget(span.Part(2*stalledPeers, len(rest)), nil, nil)
		healthy.Store(rest, 0)
		require.True(t, healthy.Backlogged(), "Store must not wait for a slab")
		flush(t, st, healthy)

		for i, target := range stalled {
			target.Store(data[2*i+1:][:1], 1)
			flush(t, st, target)
		}
		assert.Len(t, st.spare, maxSlabs)
		got := make([]byte, len(data))
		require.NoError(t, gpu.Read(t.Context(), got, span))
		assert.True(t, string(data) == string(got), "the bytes differ")
	})
}

func TestReceiversThatStallHoldUpNoDownload(t *testing.T) {
	withStager(t, func(st *Stager, span device.Span, data []byte) {
		require.NoError(t, gpu.Write(t.Context(), span, data))
		sendTo := func() (*Download, *Source) { return new(Download), newSource(st, span) }
		for range stalledPeers {
			d, o := sendTo()
			defer d.Drop(o)
			_, err := d.Fetch(o, 0, len(data))
			require.NoError(t, err)
		}
		healthy, o := sendTo()
		defer healthy.Drop(o)
		var got []byte
		for len(got) < len(data) {
			piece, err := healthy.Fetch(o, len(got), len(data))
			require.NoError(t, err)
			got = append(got, piece...)
			if piece == nil {
				st.Poll()
			}
		}
		assert.True(t, string(data) == string(got), "the bytes differ")
		const wellServed = maxSlabs / downloadDepth
		assert.Equal(t, maxSlabs+stalledPeers-wellServed+1, st.downloads+len(st.spare), "one slab for each peer past the limit")
	})
}

func TestASourceIsReleasedAfterItsCopiesWithoutWaitingForThem(t *testing.T) {
	withStager(t, func(st *Stager, span device.Span, data []byte) {
		var d Download
		src, released := newSource(st, span), false
		_, err := d.Fetch(src, 0, len(data))
		require.NoError(t, err)
		d.Drop(src)
		src.Release(func() { released = true })
		require.False(t, released)
		for !released {
			st.Poll()
		}
		assert.Zero(t, st.downloads)
		assert.Len(t, st.spare, downloadDepth)
	})
}

func TestSlabsAndQueuesAreMadeInTheBackground(t *testing.T) {
	withStager(t, func(st *Stager, span device.Span, data []byte) {
		inline := st.background
		var slow, then func()
		st.background = func(s, t func()) { slow, then = s, t }
		target := st.NewTarget(span.Part(0, 8), nil, nil)
		target.Store(data[:8], 0)
		st.Poll()
		require.True(t, target.Backlogged())
		require.Empty(t, st.queues)

		st.background = inline
		inline(slow, then)
		flush(t, st, target)
		got := make([]byte, 8)
		require.NoError(t, gpu.Read(t.Context(), got, span.Part(0, 8)))
		assert.Equal(t, data[:8], got)
	})
}
