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
	h, err := NewWorker(Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer h.Close()
	h.Lock()
	defer h.Unlock()

	stayer := h.Open(tagmatch.PeerIDFrom(1))
	defer stayer.Abort(errors.New("the test is over"))
	stayer.answerAsk(wire.Cost(0))
	for id := range uint64(100) {
		c := h.Open(tagmatch.PeerIDFrom(2 + id))
		c.answerAsk(wire.Cost(0))
		c.Fail(errors.New("it left"))
	}
	assert.Less(t, len(h.budget.starved), 10)
	assert.Same(t, stayer, h.budget.starved[0])
}
