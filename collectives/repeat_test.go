package collectives_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestNearRepeatIsChecked(t *testing.T) {
	shared := make([]int, 4)
	dst, src := mem.Of(shared[:2]), mem.Of(shared[2:])
	for says, bad := range map[string]struct{ dst, src mem.Buffer }{
		"overlap":            {mem.Of(shared[1:3]), src},
		"dst has 1 elements": {mem.Of(shared[:1]), src},
		"of type float64":    {dst, mem.Of(make([]float64, 2))},
		"the blocks overlap": {dst, mem.Strided(shared, 2, 1, 0)},
	} {
		t.Run(says, func(t *testing.T) {
			comms, ctx := local(t, 1)
			require.NoError(t, collectives.WaitAll(ctx, comms[0].IAllReduce(dst, src, collectives.Sum)))
			assert.ErrorContains(t, collectives.WaitAll(ctx, comms[0].IAllReduce(bad.dst, bad.src, collectives.Sum)), says)
		})
	}
}

func TestRepeatsMayAlternateInAndOutOfPlace(t *testing.T) {
	comms, ctx := local(t, 3)
	each(comms, func(c *collectives.Comm) {
		for round := range 6 {
			src := []int{round, c.Rank()}
			dst := src
			if round%3 == 0 {
				dst = make([]int, 2)
			}
			assert.NoError(t, collectives.AllReduce(ctx, c, dst, src, collectives.Sum))
			assert.Equal(t, []int{3 * round, 3}, dst)
		}
	})
}
