package quic

import (
	"context"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// These tests are here so that their jobs have every kind of listener.
var localListeners = []string{"tcp loopback", "udp loopback", "unix"}

func TestAJobInOneProcessListensOnlyLocally(t *testing.T) {
	for name, start := range map[string]func(context.Context) ([]*collectives.Comm, error){
		"Local": func(ctx context.Context) ([]*collectives.Comm, error) { return collectives.Local(ctx, 2) },
		"Init with no launcher": func(ctx context.Context) ([]*collectives.Comm, error) {
			c, err := collectives.Init(ctx)
			return []*collectives.Comm{c}, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.NewRole(t, "job", func(tb testing.TB, test *testenv.Pipe) {
				comms, err := start(test.Context())
				require.NoError(tb, err)
				assert.Equal(tb, localListeners, workertest.Listeners(tb, os.Getpid()))
				for _, c := range comms {
					assert.NoError(tb, c.Close(test.Context()))
				}
			}).Start().Wait()
		})
	}
}

func TestARankThatIsToldOfOneHostListensLocallyBeforeItMeets(t *testing.T) {
	role := testenv.NewRole(t, "rank", func(_ testing.TB, test *testenv.Pipe) {
		_, _ = collectives.Init(test.Context()) // it is killed first
	})
	root, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer root.Close()
	rank := role.Start("TAGWIRE_RANK=1", "TAGWIRE_SIZE=2", "TAGWIRE_SECRET=a secret for this test", "TAGWIRE_ROOT="+root.Addr().String())
	defer rank.Kill()
	defer context.AfterFunc(rank.Context(), func() { root.Close() })()
	conn, err := root.Accept()
	require.NoError(t, err)
	defer conn.Close()
	assert.Equal(t, localListeners, workertest.Listeners(t, rank.Pid()))
}

func TestRanksThatFindThemselvesOnOneHostListenLocally(t *testing.T) {
	const size = 4
	for name, c := range map[string]struct {
		env  string
		want []string
	}{
		"every lane": {"TAGWIRE_LANES=shm,tcp,quic", localListeners},
		"tcp":        {"TAGWIRE_LANES=tcp", []string{"tcp loopback"}},
		"quic":       {"TAGWIRE_LANES=quic", []string{"udp loopback"}},
		"advertised": {"TAGWIRE_ADVERTISE=127.0.0.1", []string{"tcp wide", "udp wide", "unix"}},
	} {
		t.Run(name, func(t *testing.T) {
			role := testenv.NewRole(t, "rank", func(tb testing.TB, test *testenv.Pipe) {
				gather := func(_ context.Context, dst, src []byte) error {
					test.Tell(src)
					copy(dst, testenv.Hear[[]byte](test))
					return nil
				}
				comm, err := collectives.JoinAllGather(test.Context(), testenv.Hear[int](test), size, gather)
				require.NoError(tb, err)
				assert.Equal(tb, c.want, workertest.Listeners(tb, os.Getpid()))
				require.NoError(tb, comm.Barrier(test.Context()))
				assert.NoError(tb, comm.Close(test.Context()))
			})
			ranks, cards := make([]*testenv.Process, size), make([][]byte, size)
			for r := range ranks {
				ranks[r] = role.Start(c.env)
				ranks[r].Tell(r)
			}
			for r, rank := range ranks {
				cards[r] = testenv.Hear[[]byte](rank.Pipe)
			}
			for _, rank := range ranks {
				rank.Tell(slices.Concat(cards...))
			}
			for _, rank := range ranks {
				rank.Wait()
			}
		})
	}
}
