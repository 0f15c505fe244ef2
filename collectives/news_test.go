package collectives

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestBreakIsHeardAfterManyOthers(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	comms, err := Local(ctx, 2)
	require.NoError(t, err)
	defer comms[0].Abort(nil)
	defer comms[1].Abort(nil)

	comms[1].job.lock()
	for i := range uint64(maxRemembered) {
		comms[1].job.news.broken[i+1] = notice{kind: broke, comm: i + 1}
	}
	comms[1].job.unlock()
	comms[0].IBroadcast(mem.Buffer{}, 99)
	assert.ErrorContains(t, comms[1].Barrier(ctx), "root 99")
}
