package collectivetest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestExchangeMatchesTheHost(t *testing.T) {
	const n = 3001
	facesOf := func(block func(i int) mem.Buffer) []collectives.Face {
		return []collectives.Face{{Send: block(0), Recv: block(1)}, {Send: block(2), Recv: block(3)}}
	}
	cudatest.Run(t, cudatest.Any, func(*cudatest.Machine) {
		layout{gpus: []int{0, 0}}.start(t, func(r rank) {
			ring, err := r.Grid(r.ctx, []int{0}, []bool{true})
			require.NoError(r, err)
			host := r.values(4 * n)
			s := upload(r, host)
			r.must(ring.IExchange(facesOf(func(i int) mem.Buffer { return mem.Of(host[i*n:][:n]) })))
			r.must(ring.IExchange(facesOf(func(i int) mem.Buffer { return s.Slice(i*n, (i+1)*n).Buffer() })))
			holds(r, host, s, "Exchange")
			require.NoError(r, ring.Close(r.ctx))
		})
	})
}
