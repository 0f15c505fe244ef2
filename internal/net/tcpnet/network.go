package tcpnet

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/net/ipv4"
	"golang.org/x/net/ipv6"

	"github.com/tagwire/tagwire/internal/settings"
)

// A Network makes sockets that obey the user's settings. The zero value
// restricts nothing.
type Network settings.Network

// IsZero reports whether the user has set nothing.
func (n Network) IsZero() bool { return reflect.ValueOf(n).IsZero() }

func (n Network) restricted() bool { return n.Use != nil || n.Avoid != nil }

// rank returns the index in n.Use that selects an address, or -1 if it must not be used.
func (n Network) rank(a interfaceAddr) int {
	selects := func(i settings.Interface) bool { return i.Matches(a.name, a.addr) }
	switch {
	case slices.ContainsFunc(n.Avoid, selects):
		return -1
	case n.Use == nil:
		return 0
	}
	return slices.IndexFunc(n.Use, selects)
}

// usable returns those of the addresses that may be used. Loopback always may.
func (n Network) usable(all []interfaceAddr) (usable []interfaceAddr) {
	for _, a := range all {
		a.rank = n.rank(a)
		if a.rank >= 0 || a.addr.IsLoopback() {
			usable = append(usable, a)
		}
	}
	return usable
}

// Allows reports whether traffic may use an address of this host.
func (n Network) Allows(local netip.Addr) bool {
	local = local.Unmap().WithZone("")
	return !n.restricted() || local.IsLoopback() ||
		slices.ContainsFunc(n.usable(interfaceAddrs()), func(a interfaceAddr) bool { return a.addr == local })
}

// checkInterfaces fails if TAGWIRE_INTERFACES selects no address of this host. That is more
// likely a mistake than a request for loopback only.
func (n Network) checkInterfaces() error {
	if n.Use == nil {
		return nil
	}
	var here []string
	for _, a := range interfaceAddrs() {
		if a.addr.IsLinkLocalUnicast() {
			continue
		}
		if n.rank(a) >= 0 {
			return nil
		}
		here = append(here, a.name+" "+a.addr.String())
	}
	return fmt.Errorf("TAGWIRE_INTERFACES selects none of this host's addresses (%s)", strings.Join(here, ", "))
}

// inRange calls bind with ports of the range until one is free.
func (n Network) inRange(bind func(port uint16) error) error {
	if n.Ports.First == 0 {
		return bind(0)
	}
	// Processes that start together should not all try the same ports.
	count := int(n.Ports.Last-n.Ports.First) + 1
	start := rand.N(count)
	var err error
	for i := range count {
		err = bind(n.Ports.First + uint16((start+i)%count))
		if !errors.Is(err, errInUse) && !errors.Is(err, errForbidden) {
			return err
		}
	}
	return fmt.Errorf("no port of TAGWIRE_PORTS=%v is free, and every worker and meeting point on a host takes one (%s)", n.Ports, reason(err).Error())
}

// setTrafficClass gives a socket the traffic class.
func (n Network) setTrafficClass(conn net.Conn, local netip.Addr) (err error) {
	if n.TrafficClass == 0 {
		return nil
	}
	local = local.Unmap()
	if local.Is6() {
		err = ipv6.NewConn(conn).SetTrafficClass(n.TrafficClass)
	}
	if local.Is4() || local.IsUnspecified() && err == nil { // a wildcard carries both families
		err = ipv4.NewConn(conn).SetTOS(n.TrafficClass)
	}
	if err != nil {
		return fmt.Errorf("applying TAGWIRE_TRAFFIC_CLASS: %w", err)
	}
	return nil
}

// addrOf returns the IP address of a TCP or UDP socket.
func addrOf(a net.Addr) netip.Addr {
	ip, ok := a.(interface{ AddrPort() netip.AddrPort })
	if !ok {
		return netip.Addr{}
	}
	return ip.AddrPort().Addr().Unmap()
}
