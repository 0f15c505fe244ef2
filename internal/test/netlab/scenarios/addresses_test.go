package scenarios_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/internal/test/netlab"
)

func TestHostNamesDoNotMatter(t *testing.T) {
	role := workers(t)
	a, b, _ := twoHosts(t)
	a.Replace("/etc/hosts", "127.0.1.1 a\n")
	b.Replace("/etc/hosts", "")
	assert.Equal(t, "tcp", start(t, role, a).connect(start(t, role, b)))
	assert.Equal(t, "tcp", start(t, role, b).connect(start(t, role, a)))
}

func TestOneGoodAddressAmongBadOnes(t *testing.T) {
	role := workers(t)
	a, b := netlab.NewHost(t, "a"), netlab.NewHost(t, "b")
	a.Bridge("docker0", "172.17.0.1/16")
	b.Bridge("docker0", "172.17.0.1/16")
	netlab.Connect(a, b, "eth0", "10.0.0.1/24", "10.0.0.2/24").Cut()
	netlab.Connect(a, b, "eth1", "10.0.1.1/24", "10.0.1.2/24")
	// The good address comes last, and the bridge's leads to another worker with the same port and secret.
	same := []string{"TAGWIRE_PORTS=7000", "TAGWIRE_SECRET=shared", "TAGWIRE_INTERFACES=docker0,eth0,eth1"}
	start(t, role, a, same...)
	target := start(t, role, b, same...)
	dialer, begun := start(t, role, a, patient), time.Now()
	assert.Equal(t, "tcp", dialer.connect(target))
	t.Log("connected in", time.Since(begun))

	b.Firewall("iifname eth1 meta l4proto tcp reject with tcp reset")
	err := start(t, role, a, "TAGWIRE_CONNECT_TIMEOUT=2s", "TAGWIRE_LANES=tcp").failure(target)
	assert.Regexp(t, `172\.17\.0\.1:7000: [^;]*(another|different) `, err)
	assert.Regexp(t, `10\.0\.0\.2:7000: [^;]*(timeout|no answer)`, err)
	assert.Regexp(t, `10\.0\.1\.2:7000: [^;]*refused`, err)
}

func TestAddressFamilies(t *testing.T) {
	const a4, a6, b4, b6 = "10.0.0.1/24 ", "fd00::1/64", "10.0.0.2/24 ", "fd00::2/64"
	for name, c := range map[string]struct {
		a, b    string
		disable bool // IPv6, on host a
		errors  []string
	}{
		"IPv6 only":      {a: a6, b: b6},
		"IPv4 and both":  {a: a4, b: b4 + b6},
		"IPv6 and both":  {a: a6, b: b4 + b6},
		"IPv6 disabled":  {a: a4, b: b4 + b6, disable: true},
		"none in common": {a: a4, b: b6, errors: []string{"this host has no IPv6 address", "this host has no IPv4 address"}},
	} {
		t.Run(name, func(t *testing.T) {
			role := workers(t)
			a, b := netlab.NewHost(t, "a"), netlab.NewHost(t, "b")
			if c.disable {
				a.Sysctl("net/ipv6/conf/all/disable_ipv6", "1")
			}
			netlab.Connect(a, b, "eth0", c.a, c.b)
			for i, hosts := range [][2]*netlab.Host{{a, b}, {b, a}} {
				from, to := start(t, role, hosts[0], patient), start(t, role, hosts[1])
				if c.errors == nil {
					assert.Equal(t, "tcp", from.connect(to))
				} else {
					assert.Contains(t, from.failure(to), c.errors[i])
				}
			}
		})
	}
}

func TestOneForwardedPort(t *testing.T) {
	role := workers(t)
	client, gateway, _ := twoHosts(t)
	server := netlab.NewHost(t, "server")
	netlab.Connect(gateway, server, "eth1", "192.168.0.1/24", "192.168.0.2/24")
	server.IP("route add default via 192.168.0.1")
	server.Replace("/etc/hosts", "10.0.0.2 gateway\n")
	gateway.Sysctl("net/ipv4/ip_forward", "1")
	gateway.Nft(`table ip nat { chain in { type nat hook prerouting priority -100; tcp dport 8000 dnat to 192.168.0.2:7000; }; }`)
	client.Firewall("ct state new drop")

	const secret = "TAGWIRE_SECRET=shared"
	target := try(t, role, server, ":7000", secret, "TAGWIRE_ADVERTISE=gateway:8000")
	assert.Equal(t, "tcp", start(t, role, client, patient).connect(target))
	assert.Equal(t, "tcp", start(t, role, client, patient, secret).reach(target, order{Dial: "10.0.0.2:8000"}))
	assert.Equal(t, "shm", start(t, role, server).connect(target))
}

func TestPartitionIsReported(t *testing.T) {
	role := workers(t)
	a, b, link := twoHosts(t)
	const liveness = "TAGWIRE_LIVENESS=2s"
	near, far := start(t, role, a, liveness), start(t, role, b, liveness)
	near.connect(far)
	link.Cut()
	defer func(cut time.Time) { t.Log("both knew after", time.Since(cut)) }(time.Now())
	for from, to := range map[*remote]*remote{near: far, far: near} {
		err := from.do(order{Outlast: true}).Err
		assert.Contains(t, err, to.Address.Peer().String())
		assert.Contains(t, err, "TAGWIRE_LIVENESS")
	}
}
