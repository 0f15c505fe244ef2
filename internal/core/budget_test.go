package core

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
)

func TestSpentBudgetForgetsPeersThatHaveGone(t *testing.T) {
	w, err := NewWorker(Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer w.Close()
	w.Lock()
	defer w.Unlock()

	stayer := w.Open(tagmatch.PeerIDFrom(1))
	defer stayer.Abort(errors.New("the test is over"))
	stayer.answerAsk(wire.Cost(0))
	for id := range uint64(100) {
		sess := w.Open(tagmatch.PeerIDFrom(2 + id))
		sess.answerAsk(wire.Cost(0))
		sess.Fail(errors.New("it left"))
	}
	assert.Less(t, len(w.budget.refused), 10)
	assert.Same(t, stayer, w.budget.refused[0])
}
