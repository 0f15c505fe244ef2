package collectives

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// In a small job, every rank is next to one that sees a death for itself. Here
// the news must also be passed on by ranks that have only been told.
func TestNewsOfADeathTravelsThreeHops(t *testing.T) {
	const size, victim, farthest = 22, 0, 11
	for _, witness := range membership.Neighbours(victim, size) {
		require.NotContains(t, append(membership.Neighbours(witness, size), witness), farthest)
	}
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	comms, err := Local(ctx, size, WithLanes("self"))
	require.NoError(t, err)
	for _, c := range comms {
		defer c.Abort(context.Canceled)
	}
	// A connection's first use repeats the news, which would hide a broken relay.
	for _, step := range []int{1, size - 1} {
		for rank, c := range comms {
			next := (rank + step) % size
			require.NoError(t, Send(ctx, c, []byte{}, next, 0))
			_, err := Recv(ctx, comms[next], []byte{}, rank, 0)
			require.NoError(t, err)
		}
	}

	comms[victim].job.abort(errors.New("it is killed")) // unlike Abort, this sends no notice
	for _, c := range comms[victim+1:] {
		for !slices.Contains(c.FailedRanks(), victim) && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		assert.Equal(t, []int{victim}, c.FailedRanks(), "at rank %d", c.Rank())
	}
}
