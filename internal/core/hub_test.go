package core

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tagmatch"
)

func TestALossIsReportedAfterItsPeerIsForgotten(t *testing.T) {
	h, err := NewWorker(Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer h.Close()
	h.Lock()
	defer h.Unlock()

	gone := errors.New("gone")
	lossy := h.Open(tagmatch.PeerIDFrom(1))
	lossy.traffic.sent(8)
	lossy.Fail(gone)
	for i := range uint64(maxGone) {
		h.Open(tagmatch.PeerIDFrom(2 + i)).Fail(gone)
	}
	require.Nil(t, h.gone[lossy.peer])
	sessions := h.BeginClose()
	require.Len(t, sessions, 1)
	assert.Same(t, lossy, sessions[0])
}
