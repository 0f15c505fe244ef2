package quic

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

func TestAnEndpointOutlastsFailuresToSend(t *testing.T) {
	ip := func(commands ...string) func(*netlab.Host) { return func(h *netlab.Host) { h.IP(commands...) } }
	nft := func(script string) func(*netlab.Host) { return func(h *netlab.Host) { h.Nft(script) } }
	reroute := func(kind string) func(*netlab.Host) { return ip("route replace " + kind + " 10.0.0.0/24") }
	restore := ip("route replace 10.0.0.0/24 dev eth0")
	for name, c := range map[string]struct{ begin, end func(*netlab.Host) }{
		"no route":       {ip("route del 10.0.0.0/24"), restore},
		"unreachable":    {reroute("unreachable"), restore},
		"prohibited":     {reroute("prohibit"), restore},
		"black hole":     {reroute("blackhole"), restore},
		"interface down": {ip("link set eth0 down"), ip("link set eth0 up")},
		"firewall":       {nft("table inet out { chain out { type filter hook output priority 0; drop; }; }"), nft("delete table inet out")},
		"another route":  {ip("link set eth0 down"), ip("route replace 10.0.0.0/24 dev eth1")},
	} {
		t.Run(name, func(t *testing.T) {
			role := testenv.NewRole(t, "worker", func(tb testing.TB, parent *testenv.Pipe) {
				w := workertest.New(tb, "quic", worker.WithListen(""), worker.WithSetting("TAGWIRE_INTERFACES", "eth0"))
				s := workertest.Side{TB: tb, Pipe: parent, Worker: w}
				var err error
				if dials := testenv.Hear[bool](parent); dials {
					s.Endpoint, err = w.Connect(s.Context(), testenv.Hear[worker.Address](parent))
				} else {
					parent.Tell(w.Address())
					s.Endpoint, err = w.Accept(s.Context())
				}
				require.NoError(tb, err)
				s.Send(1, nil)
				s.Expect(1, nil)
				parent.Meet("connected")
				s.Send(2, []byte("refused")) // returns once the socket has been given its packet
				parent.Meet("sent")
				s.Expect(2, []byte("refused"))
			})
			t.Parallel()
			hosts := []*netlab.Host{netlab.NewHost(t, "a"), netlab.NewHost(t, "b")}
			netlab.Connect(hosts[0], hosts[1], "eth0", "10.0.0.1/24", "10.0.0.2/24")
			netlab.Connect(hosts[0], hosts[1], "eth1", "10.0.1.1/24", "10.0.1.2/24")
			sides := []*testenv.Process{hosts[0].Start(role), hosts[1].Start(role)}
			sides[0].Tell(true)
			sides[1].Tell(false)
			sides[0].Tell(testenv.Hear[worker.Address](sides[1].Pipe))
			meet := func(step string, change func(*netlab.Host)) {
				for _, side := range sides {
					side.Await(step)
				}
				for _, h := range hosts {
					change(h)
				}
				for _, side := range sides {
					side.Reach(step)
				}
			}
			meet("connected", c.begin)
			meet("sent", c.end)
			for _, side := range sides {
				side.Wait()
			}
		})
	}
}
