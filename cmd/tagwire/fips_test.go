package main

import (
	"crypto/fips140"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// This test is here because the command links every lane.
// Rank 2 is not in FIPS mode, so the two sorts must also agree on keys and on TLS.
func TestJobsRunInFIPSMode(t *testing.T) {
	const size = 3
	type seat struct {
		ID   collectives.UniqueID
		Root string
		Rank int
	}
	workertest.Each(t, append([]string{"quic"}, workertest.ProcessLanes...), func(t *testing.T, lane string) {
		for _, encrypt := range []string{"off", "on"} {
			t.Run(encrypt, func(t *testing.T) {
				t.Parallel()
				role := testenv.NewRole(t, "rank", func(tb testing.TB, test *testenv.Pipe) {
					s, ctx := testenv.Hear[seat](test), test.Context()
					require.Equal(tb, s.Rank != 2, fips140.Enforced())
					opts := []collectives.Option{collectives.WithLanes(lane), collectives.WithSetting("TAGWIRE_ENCRYPT", encrypt)}
					use := func(c *collectives.Comm, err error) {
						require.NoError(tb, err)
						ranks := make([]int, size)
						require.NoError(tb, collectives.AllGather(ctx, c, ranks, []int{c.Rank()}))
						assert.Equal(tb, []int{0, 1, 2}, ranks)
						assert.NoError(tb, c.Close(ctx))
					}
					use(collectives.Join(ctx, s.ID, s.Rank, size, opts...))
					use(collectives.Init(ctx, append(opts,
						collectives.WithSetting("TAGWIRE_RANK", fmt.Sprint(s.Rank)), collectives.WithSetting("TAGWIRE_SIZE", fmt.Sprint(size)),
						collectives.WithSetting("TAGWIRE_ROOT", s.Root), collectives.WithSecret([]byte("short")))...))
				})
				id, err := collectives.NewUniqueID(t.Context(), collectives.WithListen("127.0.0.1:0"))
				require.NoError(t, err)
				root := filepath.Join(t.TempDir(), "root")
				var ranks []*testenv.Process
				for rank, mode := range []string{"only", "only", "off"} {
					p := role.Start("GODEBUG=fips140=" + mode)
					p.Tell(seat{id, root, rank})
					ranks = append(ranks, p)
				}
				for _, p := range ranks {
					p.Wait()
				}
			})
		}
	})
}
