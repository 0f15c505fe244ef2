package scenarios_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/sys/cores"
	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// A rank is what each rank of a job is given.
type rank struct {
	testing.TB
	*collectives.Comm
	ctx  context.Context
	test *testenv.Pipe
}

// A seat tells a rank how to join. Rank 0 makes the ID, on its own host.
type seat struct{ Rank, Size int }

// ranks declares the role of a rank that plays body. It must come first in its test.
func ranks(tb testing.TB, body func(r rank)) *testenv.Role {
	return testenv.NewRole(tb, "rank", func(tb testing.TB, test *testenv.Pipe) {
		s, ctx := testenv.Hear[seat](test), test.Context()
		if s.Rank == 0 {
			id, err := collectives.NewUniqueID(ctx)
			require.NoError(tb, err)
			test.Tell(id)
		}
		c, err := collectives.Join(ctx, testenv.Hear[collectives.UniqueID](test), s.Rank, s.Size)
		require.NoError(tb, err)
		defer c.Abort(nil)
		body(rank{tb, c, ctx, test})
	})
}

// cluster returns hosts on one switch, and their links.
func cluster(tb testing.TB, size int) (hosts []*netlab.Host, links []*netlab.Link) {
	tb.Helper()
	fabric := netlab.NewSwitch(tb)
	for i := 1; i <= size; i++ {
		h := netlab.NewHost(tb, fmt.Sprint("node", i))
		hosts, links = append(hosts, h), append(links, fabric.Plug(h, "eth0", fmt.Sprintf("10.0.0.%d/24", i)))
	}
	return hosts, links
}

// launch starts a rank for each letter of layout, on the first host for an a.
func launch(role *testenv.Role, hosts []*netlab.Host, layout string, env ...string) []*testenv.Process {
	all := make([]*testenv.Process, len(layout))
	for r := range all {
		all[r] = hosts[layout[r]-'a'].Start(role, env...)
		all[r].Tell(seat{r, len(all)})
	}
	id := testenv.Hear[collectives.UniqueID](all[0].Pipe)
	for _, p := range all {
		p.Tell(id)
	}
	return all
}

// sum checks an AllReduce of count numbers.
func (r rank) sum(count int) {
	buf := slices.Repeat([]int32{int32(r.Rank() + 1)}, count)
	require.NoError(r, collectives.AllReduce(r.ctx, r.Comm, buf, buf, collectives.Sum))
	require.Equal(r, []int32{int32(r.Size() * (r.Size() + 1) / 2)}, slices.Compact(buf))
}

// greetAll connects the rank to all others, and checks the lane to each.
func (r rank) greetAll(perHost int) {
	for step := 1; step < r.Size(); step++ {
		to, from := (r.Rank()+step)%r.Size(), (r.Rank()+r.Size()-step)%r.Size()
		require.NoError(r, collectives.Send(r.ctx, r.Comm, []int{r.Rank()}, to, 0))
		got := make([]int, 1)
		_, err := collectives.Recv(r.ctx, r.Comm, got, from, 0)
		require.NoError(r, err)
		assert.Equal(r, from, got[0])
		lane := "tcp"
		if from/perHost == r.Rank()/perHost {
			lane = "shm"
		}
		assert.Equal(r, []string{lane}, r.Lanes(from), "between ranks %d and %d", r.Rank(), from)
	}
}

func TestSixteenRanksOnFourHosts(t *testing.T) {
	t.Parallel()
	role := ranks(t, func(r rank) {
		assert.Equal(r, [2]int{r.Rank() % 4, 4}, [2]int{r.LocalRank(), r.LocalSize()})
		r.greetAll(4)
		r.sum(1)
		r.sum(1 << 18)
		assert.NoError(r, r.Close(r.ctx))
	})
	hosts, _ := cluster(t, 4)
	launch(role, hosts, "aaaabbbbccccdddd")
}

func TestLongAllReduceCrossesBetweenHostsOnce(t *testing.T) {
	for _, layout := range []string{"aaaabbbb", "abababab"} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			const count = 1 << 20
			role := ranks(t, func(r rank) {
				r.sum(count)
				assert.NoError(r, r.Close(r.ctx))
			})
			if cores.Count() < 2 {
				testenv.Skip(t, "on one core the ranks are slower than the network, and the choice shows it")
			}
			hosts, _ := cluster(t, 2)
			// A ring would need 1.75 times the data, and would never finish.
			hosts[0].Firewall(fmt.Sprintf("quota over %d bytes drop", 4*count*3/2))
			launch(role, hosts, layout)
		})
	}
}

func TestFirewallWithOneRangeAndNoUDP(t *testing.T) {
	t.Parallel()
	role := ranks(t, func(r rank) {
		r.greetAll(2)
		r.sum(1 << 18)
		assert.NoError(r, r.Close(r.ctx))
	})
	hosts, _ := cluster(t, 2)
	for _, h := range hosts {
		// Packets without the class are dropped too, the meeting point's included.
		h.Firewall("tcp flags & psh != 0 ip dscp != cs3 drop", "tcp dport 7000-7002 accept", "tcp sport 7000-7002 accept", "drop")
	}
	launch(role, hosts, "aabb", patient, "TAGWIRE_PORTS=7000-7002", "TAGWIRE_TRAFFIC_CLASS=cs3")
}

func TestPartitionBreaksTheJobOnBothSides(t *testing.T) {
	t.Parallel()
	role := ranks(t, func(r rank) {
		r.sum(1)
		r.test.Meet("running")
		err := r.Barrier(r.ctx)
		require.ErrorIs(r, err, endpoint.ErrPeerFailed)
		var blamed *collectives.RankError
		require.ErrorAs(r, err, &blamed)
		assert.NotEqual(r, r.Rank()/2, blamed.Rank/2, "%v", err)
		r.test.Meet("told")
	})
	hosts, links := cluster(t, 2)
	all := launch(role, hosts, "aabb", "TAGWIRE_LIVENESS=2s")
	for _, step := range []string{"running", "told"} {
		for _, p := range all {
			p.Await(step)
		}
		links[1].Cut()
		for _, p := range all {
			p.Reach(step)
		}
	}
}
