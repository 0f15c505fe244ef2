package collectives_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/inventory"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// A job of this size would take all of the machine's memory if it went on.
func TestLocalStopsWhenItsContextEnds(t *testing.T) {
	testenv.NewRole(t, "caller", func(tb testing.TB, parent *testenv.Pipe) {
		ctx, cancel := context.WithTimeout(parent.Context(), 100*time.Millisecond)
		defer cancel()
		before := inventory.Take()
		_, err := collectives.Local(ctx, 1<<20, collectives.WithLanes("self"))
		require.ErrorIs(tb, err, context.DeadlineExceeded)
		assert.ErrorContains(tb, err, "of 1048576 ranks have been made")
		assert.Empty(tb, before.Leftovers(testenv.Patience))
	}).Start().Wait()
}
