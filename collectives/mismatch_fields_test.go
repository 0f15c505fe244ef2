package collectives_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
)

// Two builds of a program may give one name to different structs.
func TestStructsOfOneNameAndSizeDifferByTheirFields(t *testing.T) {
	comms, err := collectives.Local(t.Context(), 2)
	require.NoError(t, err)
	builds := []func(context.Context, *collectives.Comm) error{
		func(ctx context.Context, c *collectives.Comm) error {
			type sample struct{ X float64 }
			return collectives.AllGather(ctx, c, make([]sample, 2), make([]sample, 1))
		},
		func(ctx context.Context, c *collectives.Comm) error {
			type sample struct{ X int64 }
			return collectives.AllGather(ctx, c, make([]sample, 2), make([]sample, 1))
		},
	}
	var ranks sync.WaitGroup
	for rank, c := range comms {
		defer c.Abort(nil)
		ranks.Go(func() { assert.ErrorIs(t, builds[rank](t.Context(), c), collectives.ErrMismatch) })
	}
	ranks.Wait()
}
