package settings

import (
	"net/netip"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNetworkAsPeopleTypeIt(t *testing.T) {
	setEnv(t, nil)
	subnet := func(text string) Interface { return Interface{Subnet: netip.MustParsePrefix(text)} }
	for o, want := range map[Override]Network{
		{"interfaces", "ALL"}:                     {},
		{"interfaces", "=eth0; IB*"}:              {Use: []Interface{{Pattern: "eth0"}, {Pattern: "ib*"}}},
		{"interfaces", "10.1.2.3/16 fd00::1"}:     {Use: []Interface{subnet("10.1.0.0/16"), subnet("fd00::1/128")}},
		{"interfaces", "^docker0,lo"}:             {Avoid: []Interface{{Pattern: "docker0"}, {Pattern: "lo"}}},
		{"interfaces", "eth*, ! eth0.100"}:        {Use: []Interface{{Pattern: "eth*"}}, Avoid: []Interface{{Pattern: "eth0.100"}}},
		{"ports", "7000"}:                         {Ports: PortRange{7000, 7000}},
		{"ports", "'7000 - 7099'"}:                {Ports: PortRange{7000, 7099}},
		{"ports", "7000:65535"}:                   {Ports: PortRange{7000, 65535}},
		{"advertise", "2001:db8::1, node-7.lan"}:  {Advertise: Advertised{Hosts: []string{"2001:db8::1", "node-7.lan"}}},
		{"advertise", "[fd00::1]:80 10.0.0.1:80"}: {Advertise: Advertised{[]string{"fd00::1", "10.0.0.1"}, 80}},
		{"traffic-class", "EF"}:                   {TrafficClass: 0xb8},
		{"traffic-class", "af41"}:                 {TrafficClass: 0x88},
		{"traffic-class", "DSCP CS3"}:             {TrafficClass: 0x60},
		{"traffic-class", "dscp=26"}:              {TrafficClass: 104},
		{"traffic-class", "0x68"}:                 {TrafficClass: 104},
		{"traffic-class", "0104"}:                 {TrafficClass: 104},
	} {
		v, err := Load(o)
		require.NoError(t, err, o)
		assert.Equal(t, want, v.Network, o)
	}
}

func TestBadNetworkSettings(t *testing.T) {
	setEnv(t, nil)
	for name, values := range map[string][]string{
		"TAGWIRE_INTERFACES":    {"^", "eth[", "10.0.0.0/33", "10.0.*", "10.0.0.256"},
		"TAGWIRE_PORTS":         {"0", "7000-", "7099-7000", "1-65536", "7000,7001", "-5"},
		"TAGWIRE_ADVERTISE":     {",", "0.0.0.0", ":7000", "7000", "a:0", "a:http", "a:1,b:2", "10.0.0.256", "tcp://a"},
		"TAGWIRE_TRAFFIC_CLASS": {"256", "-1", "dscp 64", "af44", "cs8", "fast"},
		"TAGWIRE_SOCKET_DIR":    {"no such folder", os.Args[0]},
	} {
		for _, value := range values {
			_, err := Load(Override{name, value})
			assert.ErrorContains(t, err, name, value)
			assert.ErrorContains(t, err, "want", value)
		}
	}
}
