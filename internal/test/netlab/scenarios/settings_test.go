package scenarios_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/internal/test/netlab"
)

var networkLanes = []string{"tcp", "quic"}

// count has a host count the arriving packets that match, and returns a way to
// ask whether there have been any.
func count(h *netlab.Host, name, match string) (seen func() bool) {
	h.Nft("table inet " + name + " { chain in { type filter hook input priority -1; iif != lo " + match + " counter; }; }")
	return func() bool { return !strings.Contains(h.Run("", "nft", "list", "table", "inet", name), "packets 0 ") }
}

func TestInterfacesAreChosen(t *testing.T) {
	for name, c := range map[string]struct{ dialer, listener string }{
		"by the listener's name":   {listener: "ib0"},
		"by the listener's subnet": {listener: "^10.0.0.0/24"},
		"by the dialer's pattern":  {dialer: "ib*"},
	} {
		t.Run(name, func(t *testing.T) {
			role := workers(t)
			a, b, _ := twoHosts(t)
			netlab.Connect(a, b, "ib0", "10.0.1.1/24", "10.0.1.2/24")
			strayed := count(b, "stray", "iifname eth0 meta l4proto { tcp, udp }")
			for _, lane := range networkLanes {
				from := start(t, role, a, "TAGWIRE_INTERFACES="+c.dialer, "TAGWIRE_LANES="+lane, "TAGWIRE_PATHS=all")
				assert.Equal(t, lane, from.connect(start(t, role, b, "TAGWIRE_INTERFACES="+c.listener, "TAGWIRE_PATHS=all")))
				assert.False(t, strayed(), lane)
			}
		})
	}
}

func TestAvoidedInterfaceIsClosed(t *testing.T) {
	role := workers(t)
	a, b, _ := twoHosts(t)
	const secret, avoid = "TAGWIRE_SECRET=shared", "TAGWIRE_INTERFACES=^eth0"
	b.Replace("/etc/hosts", "10.0.0.1 a\n")
	open, shut := try(t, role, a, ":7000", secret), try(t, role, b, ":7000", secret, avoid)
	assert.Regexp(t, "10.0.0.2:7000: .*(reset|closed|hung up|EOF)", open.do(order{Dial: "10.0.0.2:7000"}).Err)
	assert.Contains(t, shut.failure(open), "from 10.0.0.2, which TAGWIRE_INTERFACES leaves out")
	assert.Contains(t, shut.do(order{Dial: "a:7000"}).Err, "from 10.0.0.2, which TAGWIRE_INTERFACES leaves out")
	assert.Equal(t, "tcp", start(t, role, b, avoid, "TAGWIRE_LANES=tcp").connect(shut))
}

func TestSettingsThatCannotBeMet(t *testing.T) {
	role := workers(t)
	a, _, _ := twoHosts(t)
	start(t, role, a, "TAGWIRE_PORTS=7000-7001")
	start(t, role, a, "TAGWIRE_PORTS=7000-7001")
	for setting, want := range map[string]string{
		"TAGWIRE_PORTS=7000-7001":         "no port of TAGWIRE_PORTS=7000-7001 is free",
		"TAGWIRE_INTERFACES=ib0":          "TAGWIRE_INTERFACES selects none .*eth0 10.0.0.1",
		"TAGWIRE_ADVERTISE=10.0.0.9:8000": "TAGWIRE_ADVERTISE has a port, so set TAGWIRE_PORTS",
	} {
		assert.Regexp(t, want, try(t, role, a, "", setting).Err)
	}
	assert.Contains(t, try(t, role, a, "10.0.0.1:0", "TAGWIRE_INTERFACES=^eth0").Err, "TAGWIRE_INTERFACES leaves that address out")
}

func TestTrafficClassMarksData(t *testing.T) {
	for family, addrs := range map[string][2]string{"ip": {"10.0.0.1/24", "10.0.0.2/24"}, "ip6": {"fd00::1/64", "fd00::2/64"}} {
		t.Run(family, func(t *testing.T) {
			role := workers(t)
			a, b := netlab.NewHost(t, "a"), netlab.NewHost(t, "b")
			netlab.Connect(a, b, "eth0", addrs[0], addrs[1])
			for _, h := range []*netlab.Host{a, b} {
				h.Firewall("tcp flags & psh != 0 "+family+" dscp != af41 drop", "meta l4proto udp "+family+" dscp != af41 drop")
			}
			const class = "TAGWIRE_TRAFFIC_CLASS=AF41"
			for _, lane := range networkLanes {
				only := "TAGWIRE_LANES=" + lane
				assert.Equal(t, lane, start(t, role, a, class, only).connect(start(t, role, b, class, only)))
			}
		})
	}
}
