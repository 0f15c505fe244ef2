package worker

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// fixedPort reports whether the user has chosen the port to listen on.
func (c *config) fixedPort() bool {
	_, port, _ := net.SplitHostPort(c.listen)
	return strings.TrimLeft(port, "0") != ""
}

// udpAddr returns where to listen for UDP. That is the address and port of the TCP
// listener if there is one, so that one firewall rule or forwarded port serves both.
func (s *laneSet) udpAddr(c config) netip.AddrPort {
	if s.tcp != nil {
		return s.tcp.Addr().(*net.TCPAddr).AddrPort()
	}
	return netip.AddrPortFrom(c.defaultAddr(), 0)
}

// publish finds the address that peers are given for a dialer's listener.
func (l *lane) publish(c config) (err error) {
	addr := l.dialer.Listener().Addr()
	udp, ok := addr.(*net.UDPAddr)
	l.onUDP = ok
	if !ok {
		l.address = addr.String()
		return nil
	}
	l.address, err = c.network().PublishUDP(udp, c.fixedPort())
	return err
}

// listener returns a dialer's listener, limited to the interfaces that the settings allow.
func (l *lane) listener(c *config) net.Listener {
	if l.onUDP {
		return c.network().Guard(l.dialer.Listener())
	}
	return l.dialer.Listener()
}

// isUDPAddress reports whether a lane's address is for UDP. A worker that only dials has no
// listener of its own to tell by.
func isUDPAddress(address string) bool {
	_, err := tcpnet.ParseUDP(address)
	return err == nil
}

// udpCandidates returns where to seek the target's listener with the given address.
// The IP address at which Dial found the target comes first, as no other may work.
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
