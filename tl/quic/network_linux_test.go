package quic

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// A crossing sends messages between two hosts. Each side closes and exits as soon
// as it has done its part.
type crossing struct {
	lanes   string
	want    string // the lane that is chosen
	sizes   []int
	env     []string
	prepare func(receiver *netlab.Host, link *netlab.Link)
}

func (c crossing) run(t *testing.T) {
	newWorker := func(tb testing.TB) *worker.Worker {
		w, err := worker.New(worker.WithLanes(c.lanes))
		require.NoError(tb, err)
		return w
	}
	receiver := testenv.NewRole(t, "receiver", func(tb testing.TB, parent *testenv.Pipe) {
		w := newWorker(tb)
		parent.Tell(w.Address())
		for i, size := range c.sizes {
			got := make([]byte, size)
			_, err := w.Recv(parent.Context(), got, tagmatch.Any())
			require.NoError(tb, err)
			workertest.RequireBytes(tb, workertest.Pattern(uint64(i), size), got)
		}
		require.NoError(tb, w.Close(parent.Context()))
	})
	sender := testenv.NewRole(t, "sender", func(tb testing.TB, parent *testenv.Pipe) {
		w := newWorker(tb)
		ep, err := w.Connect(parent.Context(), testenv.Hear[worker.Address](parent))
		require.NoError(tb, err)
		assert.Equal(tb, c.want, ep.Lanes()[0])
		for _, refusal := range ep.Refusals() {
			assert.NotContains(tb, refusal.Error(), "TAGWIRE_CONNECT_TIMEOUT")
		}
		for i, size := range c.sizes {
			ep.ISend(0, workertest.Pattern(uint64(i), size))
		}
		require.NoError(tb, w.Close(parent.Context()))
	})
	t.Parallel()
	a, b := netlab.NewHost(t, "a"), netlab.NewHost(t, "b")
	c.prepare(b, netlab.Connect(a, b, "eth0", "10.0.0.1/24 fd00::1/64", "10.0.0.2/24 fd00::2/64"))
	far, near := b.Start(receiver, c.env...), a.Start(sender, c.env...)
	near.Tell(testenv.Hear[worker.Address](far.Pipe))
	near.Wait()
	far.Wait()
}

func TestAcrossHosts(t *testing.T) {
	lossy := []int{1, 1 << 10, 300 << 10, 4 << 20, 1}
	if os.Getenv("TWTEST_FULL") != "" {
		lossy[3] = 64 << 20
	}
	long := []int{16 << 20}
	if testenv.Race {
		lossy[3], long[0] = 1<<20, 1<<20
	}
	few := []int{1, 1 << 20}
	lose := func(_ *netlab.Host, link *netlab.Link) { link.Lose(2) }
	narrow := func(_ *netlab.Host, link *netlab.Link) { link.SetMTU(1280) }
	firewall := func(rules ...string) func(*netlab.Host, *netlab.Link) {
		return func(h *netlab.Host, _ *netlab.Link) { h.Firewall(rules...) }
	}
	for name, c := range map[string]crossing{
		"loss on quic":       {"quic", "quic", lossy, nil, lose},
		"loss on tcp":        {"tcp", "tcp", lossy, nil, lose},
		"loss under TLS":     {"tcp", "tcp", lossy, []string{"TAGWIRE_ENCRYPT=on"}, lose},
		"MTU 1280 on IPv4":   {"quic", "quic", long, []string{"TAGWIRE_INTERFACES=10.0.0.0/24"}, narrow},
		"MTU 1280 on IPv6":   {"quic", "quic", long, []string{"TAGWIRE_INTERFACES=fd00::/64"}, narrow},
		"no UDP":             {"quic,tcp", "tcp", few, nil, firewall("meta l4proto udp drop")},
		"no TCP":             {"quic,tcp", "quic", few, nil, firewall("meta l4proto tcp reject with tcp reset")},
		"dead first address": {"quic", "quic", few, nil, firewall("ip daddr 10.0.0.2 drop")},
		"port range":         {"quic", "quic", few, []string{"TAGWIRE_PORTS=7000-7003"}, firewall("udp dport != 7000-7003 drop")},
		"class on IPv4":      {"quic", "quic", few, []string{"TAGWIRE_TRAFFIC_CLASS=AF41"}, firewall("meta l4proto udp ip dscp af41 accept", "meta l4proto udp drop")},
		"class on IPv6":      {"quic", "quic", few, []string{"TAGWIRE_TRAFFIC_CLASS=AF41"}, firewall("meta l4proto udp ip6 dscp af41 accept", "meta l4proto udp drop")},
	} {
		t.Run(name, c.run)
	}
}
