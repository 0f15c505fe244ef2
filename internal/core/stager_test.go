package core

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/tagmatch"
)

// stalledPeers is more than there are slabs.
const stalledPeers = maxSlabs + 4

// withStager runs a test under a worker's lock. It gets a span, and bytes enough to fill that
// and every slab.
func withStager(t *testing.T, test func(h *Worker, span device.Span, data []byte)) {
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
		h, err := NewWorker(Config{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		defer h.Close()
		h.Lock()
		defer h.Unlock()
		test(h, span, data)
	})
}

func TestSendersThatStallHoldUpNoUpload(t *testing.T) {
	withStager(t, func(h *Worker, span device.Span, data []byte) {
		st := h.staging()
		var stalled []*inbound
		for i := range stalledPeers { // Each sends one byte of two.
			in := &inbound{stager: st, span: span.Part(2*i, 2)}
			in.store(data[2*i:][:1], 0)
			stalled = append(stalled, in)
		}
		rest := data[2*stalledPeers:]
		healthy := &inbound{stager: st, span: span.Part(2*stalledPeers, len(rest))}
		healthy.store(rest, 0)
		require.NoError(t, healthy.err)

		for i, in := range stalled {
			in.store(data[2*i+1:][:1], 1)
			require.NoError(t, in.err)
		}
		for len(st.uploads) > 0 {
			st.finishUpload(st.uploads[0])
		}
		assert.Len(t, st.spare, maxSlabs)
		got := make([]byte, len(data))
		require.NoError(t, gpu.Read(t.Context(), got, span))
		assert.True(t, string(data) == string(got), "the bytes differ")
	})
}

func TestReceiversThatStallHoldUpNoDownload(t *testing.T) {
	withStager(t, func(h *Worker, span device.Span, data []byte) {
		require.NoError(t, gpu.Write(t.Context(), span, data))
		st := h.staging()
		sendTo := func() (*download, *outbound) {
			c := h.Open(tagmatch.PeerIDFrom(1))
			return &c.devices.pieces, &outbound{send: &send{session: c}, stager: st, span: span}
		}
		for range stalledPeers {
			d, o := sendTo()
			defer d.reset()
			_, err := d.fetch(o, 0, len(data))
			require.NoError(t, err)
		}
		healthy, o := sendTo()
		defer healthy.reset()
		var got []byte
		for len(got) < len(data) {
			piece, err := healthy.fetch(o, len(got), len(data))
			require.NoError(t, err)
			if got = append(got, piece...); piece == nil {
				st.Poll()
			}
		}
		assert.True(t, string(data) == string(got), "the bytes differ")
		const wellServed = maxSlabs / downloadDepth
		assert.Equal(t, maxSlabs+stalledPeers-wellServed+1, st.downloads+len(st.spare), "one slab for each peer past the limit")
	})
}
