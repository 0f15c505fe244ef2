package tcpnet

import (
	"net"
	"net/netip"
	"slices"
	"sync"
)

// Paths keeps track of the interfaces over which one peer is reached, so that each
// further path is on an interface of its own.
type Paths struct {
	limit int
	addrs []interfaceAddr

	mu   sync.Mutex
	used []string
}

// NewPaths allows limit paths, the first of which leaves from local.
func NewPaths(local net.Addr, limit int) *Paths {
	p := &Paths{limit: limit}
	if limit > 1 && !addrOf(local).IsLoopback() {
		p.addrs = interfaceAddrs()
		p.Claim(local)
	}
	return p
}

// Others returns the addresses of a peer at which a further path may be found,
// given the one at which the first ends.
func (p *Paths) Others(peer Location, remote net.Addr) []string {
	if len(p.addrs) == 0 {
		return nil
	}
	return slices.DeleteFunc(peer.Candidates(), func(hostport string) bool {
		to, _ := netip.ParseAddrPort(hostport) // a name is worth trying
		return to.Addr().IsLoopback() || hostport == remote.String()
	})
}

// Claim counts a path that leaves from local, or reports false if there are enough
// or its interface has one. It is safe for concurrent use.
func (p *Paths) Claim(local net.Addr) bool {
	i := slices.IndexFunc(p.addrs, func(a interfaceAddr) bool { return a.addr == addrOf(local) })
	p.mu.Lock()
	defer p.mu.Unlock()
	if i < 0 || len(p.used) == p.limit || slices.Contains(p.used, p.addrs[i].name) {
		return false
	}
	p.used = append(p.used, p.addrs[i].name)
	return true
}
