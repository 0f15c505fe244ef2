package scenarios_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// shrinkWhenTold is a rank that calls Shrink at the test's word, and tells it the old
// numbers of the new communicator's ranks, or none. It lives until the test ends it.
func shrinkWhenTold(r rank) {
	r.sum(1)
	r.test.Meet("joined")
	// Only a connection that is written to finds out that it is reset.
	err := r.Barrier(r.ctx)
	require.ErrorIs(r, err, endpoint.ErrPeerFailed)
	var members []int
	if shrunk, err := r.Shrink(r.ctx); err != nil {
		assert.ErrorIs(r, err, endpoint.ErrAborted)
		assert.ErrorIs(r, err, endpoint.ErrPeerFailed)
	} else {
		defer shrunk.Abort(nil)
		members = make([]int, shrunk.Size())
		require.NoError(r, collectives.AllGather(r.ctx, shrunk, members, []int{r.Rank()}))
	}
	r.test.Tell(members)
	r.test.Linger()
}

// goOn lets some ranks shrink, and requires just those in want to go on, together.
func goOn(t *testing.T, all []*testenv.Process, ranks []int, want ...int) {
	t.Helper()
	for _, r := range ranks {
		all[r].Reach("joined")
	}
	for _, r := range ranks {
		if got := testenv.Hear[[]int](all[r].Pipe); slices.Contains(want, r) {
			assert.Equal(t, want, got, "rank %d", r)
		} else {
			assert.Empty(t, got, "rank %d", r)
		}
	}
}

func awaitJoined(all []*testenv.Process) {
	for _, p := range all {
		p.Await("joined")
	}
}

// resetAll makes the hosts answer every TCP packet from outside with a reset. They first
// drop everything, so that no news crosses while the rules go in.
func resetAll(hosts []*netlab.Host) {
	for _, h := range hosts {
		h.Firewall("drop")
	}
	for _, h := range hosts {
		h.Firewall("tcp flags & rst == rst accept", "meta l4proto tcp reject with tcp reset")
	}
}

// A short liveness limit makes for frequent heartbeats, which find the resets.
const frequentHeartbeats = "TAGWIRE_LIVENESS=5s"

func TestOnlyOneSideOfAResetNetworkGoesOn(t *testing.T) {
	t.Parallel()
	for layout, want := range map[string][]int{"aabb": {0, 1}, "abb": {1, 2}, "abab": {0, 2}} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			role := ranks(t, shrinkWhenTold)
			hosts, _ := cluster(t, 2)
			all := launch(role, hosts, layout, frequentHeartbeats, "TAGWIRE_LANES=shm,tcp")
			awaitJoined(all)
			resetAll(hosts)
			goOn(t, all, []int{0, 1, 2, 3}[:len(all)], want...)
		})
	}
}

// In the second case rank 1 finds out only when rank 0 has finished without it and exited.
func TestResetOnLoopbackIsNoProofOfDeath(t *testing.T) {
	t.Parallel()
	for name, late := range map[string]bool{"both live": false, "the other has exited": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			role := ranks(t, shrinkWhenTold)
			host := netlab.NewHost(t, "node")
			all := launch(role, []*netlab.Host{host}, "aa", "TAGWIRE_LANES=tcp")
			awaitJoined(all)
			if late {
				all[1].Stop()
			}
			host.Nft("table inet resets { chain rules { type filter hook input priority 0\n" +
				"tcp flags & rst == rst accept\nmeta l4proto tcp reject with tcp reset\n}\n}")
			if late {
				goOn(t, all, []int{0}, 0)
				all[0].Wait()
				all[1].Continue()
				goOn(t, all, []int{1})
			} else {
				goOn(t, all, []int{0, 1}, 0)
			}
		})
	}
}

func TestDeathsCountIfARankOnTheirHostSawThem(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, layout, lanes string
		killed, want        []int
	}{
		{"one host on tcp", "aaaaaa", "tcp", []int{0, 1, 2, 4, 5}, []int{3}},
		{"one host on quic", "aaaa", "quic", []int{0, 1, 2}, []int{3}},
		{"a witness on the other host", "aaaaab", "tcp", []int{0, 1, 2, 3}, []int{4, 5}},
		{"a whole host of a minority", "abb", "shm,tcp", []int{0}, []int{1, 2}},
		{"a whole host of a majority", "aab", "shm,tcp", []int{0, 1}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			role := ranks(t, shrinkWhenTold)
			hosts, _ := cluster(t, 2)
			all := launch(role, hosts, c.layout, "TAGWIRE_LANES="+c.lanes)
			awaitJoined(all)
			var left []int
			for r, p := range all {
				if slices.Contains(c.killed, r) {
					p.Stop() // so that none passes on the news of another
				} else {
					left = append(left, r)
				}
			}
			for _, r := range c.killed {
				all[r].Kill()
			}
			goOn(t, all, left, c.want...)
		})
	}
}

// The pair's only rank on the first host dies, and the rank that sees it is not in the pair.
func TestRankOfAnotherCommunicatorCanProveADeath(t *testing.T) {
	t.Parallel()
	role := ranks(t, func(r rank) {
		pair, err := r.Split(r.ctx, r.Rank()%2, 0)
		require.NoError(r, err)
		defer pair.Abort(errors.New("the test is over"))
		r.sum(1)
		r.test.Reach("joined")
		if r.Rank() == 2 {
			r.test.Await("killed")
			shrunk, err := pair.Shrink(r.ctx)
			require.NoError(r, err)
			defer shrunk.Abort(nil)
			r.test.Tell(shrunk.Size())
		}
		r.test.Linger()
	})
	hosts, _ := cluster(t, 2)
	all := launch(role, hosts, "aab", "TAGWIRE_LANES=tcp")
	awaitJoined(all)
	all[0].Kill()
	all[2].Reach("killed")
	assert.Equal(t, 1, testenv.Hear[int](all[2].Pipe))
}

// Rank 5 finds that rank 2 cannot be dialed, which is enough for Shrink. The ranks on the other host
// are still trying to reconnect to it when they close.
func TestCloseDoesNotReportARankThatShrinkLeftOut(t *testing.T) {
	t.Parallel()
	role := ranks(t, func(r rank) {
		require.NoError(r, r.Barrier(r.ctx))
		r.test.Meet("joined")
		if r.Rank() == 5 {
			require.ErrorIs(r, collectives.Send(r.ctx, r.Comm, []int{1}, 2, 0), endpoint.ErrPeerFailed)
		}
		shrunk, err := r.Shrink(r.ctx)
		require.NoError(r, err)
		require.Equal(r, 5, shrunk.Size())
		r.Abort(nil)
		assert.NoError(r, shrunk.Close(r.ctx))
	})
	hosts, _ := cluster(t, 2)
	all := launch(role, hosts, "aabaab", "TAGWIRE_LANES=tcp")
	awaitJoined(all)
	all[2].Kill()
	for _, p := range slices.Delete(all, 2, 3) {
		p.Reach("joined")
	}
}
