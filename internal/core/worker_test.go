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
	w, err := NewWorker(Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer w.Close()
	w.Lock()
	defer w.Unlock()

	gone := errors.New("gone")
	lossy := w.Open(tagmatch.PeerIDFrom(1))
	lossy.out.needsConfirming = true
	lossy.Fail(gone)
	for i := range uint64(maxEnded) {
		w.Open(tagmatch.PeerIDFrom(2 + i)).Fail(gone)
	}
	require.Nil(t, w.lastEnded[lossy.peer])
	sessions := w.BeginClose()
	require.Len(t, sessions, 1)
	assert.Same(t, lossy, sessions[0])
}
