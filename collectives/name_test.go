package collectives_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
)

func TestNamesOfCommunicators(t *testing.T) {
	comms, ctx := local(t, 1)
	split := func(parent *collectives.Comm) *collectives.Comm {
		child, err := parent.Split(ctx, 0, 0)
		require.NoError(t, err)
		t.Cleanup(func() { child.Abort(nil) })
		return child
	}
	world := comms[0]
	first, second := split(world), split(world)
	assert.Equal(t, "world", world.Snapshot().Name)
	assert.Equal(t, "world/1", first.Snapshot().Name)
	assert.Equal(t, "world/2", second.Snapshot().Name)

	first.SetName("rows")
	assert.Contains(t, first.Snapshot().String(), `rank 0 of 1 in "rows": `)
	assert.Equal(t, "rows/1", split(first).Snapshot().Name)
	first.SetName("")
	assert.Equal(t, "world/1", first.Snapshot().Name)
	assert.NotPanics(t, func() { (*collectives.Comm)(nil).SetName("none") })
}
