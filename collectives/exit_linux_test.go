package collectives

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// Doubt about such a rank would make Shrink ask for a majority that it does not need.
func TestRankThatNoLongerListensIsGoneForGood(t *testing.T) {
	const size, stranger = 6, 3 // not a neighbour of rank 0
	for _, lane := range []string{"shm", "tcp"} {
		t.Run(lane, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
			defer cancel()
			comms, err := Local(ctx, size, WithLanes(lane))
			require.NoError(t, err)
			for _, c := range comms {
				defer c.Abort(nil)
			}
			require.NoError(t, comms[stranger].Close(ctx))

			c := comms[0]
			require.Error(t, Send(ctx, c, []byte{1}, stranger, 0))
			c.job.lock()
			defer c.job.unlock()
			assert.True(t, c.job.endProvesExit(c.endpoints[stranger].Load()))
		})
	}
}
