package scenarios_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/internal/test/netlab"
)

// masquerade has a gateway give its clients' connections outside ports from a range, and reset those
// that have any other. So a call with a new range ends them all, as a restart of the gateway would.
func masquerade(gateway *netlab.Host, ports string) {
	gateway.Nft(fmt.Sprintf(`table ip gateway
		delete table ip gateway
		table ip gateway {
			chain out { type nat hook postrouting priority 100; oifname eth0 meta l4proto tcp masquerade to :%[1]s; }
			chain through {
				type filter hook forward priority 0
				ct state established meta l4proto tcp ct reply proto-dst != %[1]s reject with tcp reset
			}
		}`, ports))
}

// The client listens, but the server has no route to it.
func TestClientBehindNATRedialsAfterAReset(t *testing.T) {
	role := workers(t)
	gateway, server, _ := twoHosts(t)
	client := netlab.NewHost(t, "client")
	netlab.Connect(gateway, client, "eth1", "192.168.0.1/24", "192.168.0.2/24")
	client.IP("route add default via 192.168.0.1")
	gateway.Sysctl("net/ipv4/ip_forward", "1")
	masquerade(gateway, "20000-20999")
	inside, outside := start(t, role, client), start(t, role, server)
	inside.connect(outside)

	for _, thousands := range []int{21, 22} {
		masquerade(gateway, fmt.Sprintf("%d000-%[1]d999", thousands))
		assert.Equal(t, "tcp", inside.reach(outside, order{Again: true}))
		assert.Regexp(t, fmt.Sprintf(`^tcp from 10\.0\.0\.2:\d+ to 10\.0\.0\.1:%d\d{3} took over`, thousands), outside.do(order{Describe: true}).LastReconnect)
	}
}
