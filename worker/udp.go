package worker

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/internal/tcpnet"
)

// fixedPort reports whether the user has chosen the port to listen on.
func (c *config) fixedPort() bool {
	_, port, _ := net.SplitHostPort(c.listen)
	return strings.TrimLeft(port, "0") != ""
}

// publish finds the address that peers are given for a dialer's listener.
func (l *lane) publish(c config) (err error) {
	addr := l.dialer.Listener().Addr()
	udp, ok := addr.(*net.UDPAddr)
	if l.onUDP = ok; !ok {
		l.address = addr.String()
		return nil
	}
	l.address, err = c.network().PublishUDP(udp, c.fixedPort())
	return err
}

// listener returns a dialer's listener, held to the interfaces that may be used.
func (l *lane) listener(c *config) net.Listener {
	if l.onUDP {
		return c.network().Guard(l.dialer.Listener())
	}
	return l.dialer.Listener()
}

// udpCandidates returns where to seek the target's listener with the given address.
// The way by which Dial found the target comes first, as it may be the only one.
func (to target) udpCandidates(address string) ([]string, error) {
	loc, err := tcpnet.ParseUDP(address)
	if err != nil || !to.via.IsValid() {
		return loc.Candidates(), err
	}
	first := to.via
	if loc.Port != to.tcp.Port {
		first = netip.AddrPortFrom(first.Addr(), loc.Port)
	}
	rest := slices.DeleteFunc(loc.Candidates(), func(c string) bool { return c == first.String() })
	return append([]string{first.String()}, rest...), nil
}
