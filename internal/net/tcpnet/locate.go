package tcpnet

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// Locate returns where l can be reached: at the advertised address, or the one
// that it is bound to, or for a wildcard at those of the interfaces that are up
// and may be used, loopback included. A listener that is not TCP has no addresses.
func Locate(l net.Listener) Location {
	if l, ok := l.(*listener); ok {
		return l.where
	}
	return Network{}.locate(l.Addr())
}

func (n Network) locate(address net.Addr) Location {
	loc := Location{NamespaceID: LocalNamespaceID()}
	bound, ok := address.(*net.TCPAddr)
	if !ok {
		return loc
	}
	loc.Port = uint16(bound.Port)
	if addr := bound.AddrPort().Addr().Unmap(); addr.IsUnspecified() {
		loc.Addrs = choose(n.usable(interfaceAddrs()), addr.Is6())
	} else {
		loc.Addrs = []netip.Addr{addr}
	}
	return loc
}

// An interfaceAddr is one address of an interface that is up.
type interfaceAddr struct {
	addr    netip.Addr
	name    string
	running bool // the interface has a carrier
	subnet  netip.Prefix
	rank    int // in the user's order of preference
}

// interfaceAddrs returns as many addresses as the system will tell.
func interfaceAddrs() []interfaceAddr {
	interfaces, err := net.Interfaces()
	if err != nil {
		return interfaceAddrsWithoutNetlink()
	}
	var all []interfaceAddr
	for _, ifi := range interfaces {
		if ifi.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, _ := ifi.Addrs()
		for _, a := range addrs {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				all = append(all, interfaceAddr{addr: prefix.Addr(), name: ifi.Name, running: ifi.Flags&net.FlagRunning != 0, subnet: prefix})
			}
		}
	}
	return all
}

// choose returns the addresses to publish, best first and loopback last.
func choose(all []interfaceAddr, ipv6 bool) []netip.Addr {
	slices.SortStableFunc(all, func(a, b interfaceAddr) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.penalty(), b.penalty()))
	})
	// Some sandboxes list no interfaces, but they too have IPv4 loopback.
	loopback := []netip.Addr{Loopback}
	var others []netip.Addr
	for _, a := range all {
		switch {
		case a.addr.Is6() && !ipv6:
		case a.addr == netip.IPv6Loopback():
			loopback = append(loopback[:1], a.addr)
		case a.addr.IsGlobalUnicast() && !slices.Contains(others, a.addr):
			others = append(others, a.addr)
		}
	}
	return append(others[:min(len(others), maxAddrs-len(loopback))], loopback...)
}

// localBridges start the names of interfaces that usually lead only to this
// host's own containers and virtual machines.
var localBridges = []string{"docker", "br-", "virbr", "cni", "podman", "lxcbr", "lxdbr", "vmnet", "kube-"}

// penalty orders addresses by how likely they are to work from another host.
// It only decides which is tried first, so a wrong guess costs a short delay.
func (a interfaceAddr) penalty() int {
	d := 0
	if !a.running {
		d += 4
	}
	if slices.ContainsFunc(localBridges, func(prefix string) bool { return strings.HasPrefix(a.name, prefix) }) {
		d += 2
	}
	if a.addr.Is6() {
		d++
	}
	return d
}

// ownAddrs returns a test of whether an address is this host's. The test reads the
// interfaces when it is first needed, and not again.
func ownAddrs() func(netip.Addr) bool {
	all := sync.OnceValue(interfaceAddrs)
	return func(addr netip.Addr) bool {
		return addr.IsLoopback() || slices.ContainsFunc(all(), func(a interfaceAddr) bool { return a.addr == addr })
	}
}
