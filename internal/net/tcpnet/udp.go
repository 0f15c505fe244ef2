package tcpnet

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/tagwire/tagwire/internal/sys/nofork"
)

// maxUDPAddress is the room that a worker's address has for that of a lane.
const maxUDPAddress = 255

// ListenUDP opens a UDP socket. The zero address is every interface, and port 0 is any
// in the range. Unless the port is fixed, another will do if it is taken.
func (n Network) ListenUDP(at netip.AddrPort, fixed bool) (conn *net.UDPConn, err error) {
	if err := n.checkInterfaces(); err != nil {
		return nil, err
	}
	bind := func(port uint16) (err error) {
		conn, err = n.bindUDP(netip.AddrPortFrom(at.Addr(), port))
		return err
	}
	if at.Port() != 0 {
		err = bind(at.Port())
	}
	if at.Port() == 0 || !fixed && errors.Is(err, errInUse) {
		err = n.inRange(bind)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen for UDP: %w", reason(err))
	}
	return conn, nil
}

// OpenUDP opens an unconnected socket from which to reach a peer, on an interface
// that may be used.
func (n Network) OpenUDP(to netip.AddrPort) (conn *net.UDPConn, err error) {
	from, err := n.route(to)
	if err != nil {
		from, err = n.source(to)
		if err != nil {
			return nil, err
		}
	}
	conn, err = n.bindUDP(netip.AddrPortFrom(from, 0))
	if err != nil {
		return nil, reason(err)
	}
	return conn, nil
}

func (n Network) bindUDP(at netip.AddrPort) (*net.UDPConn, error) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
	if err != nil {
		return nil, err
	}
	nofork.Mark(conn)
	if err := n.setTrafficClass(conn, addrOf(conn.LocalAddr())); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// PublishUDP returns, as text, where peers can reach a UDP socket: an IP address and
// port if there is just one, and otherwise a [Location] in base64.
func (n Network) PublishUDP(bound *net.UDPAddr, fixed bool) (string, error) {
	loc, err := n.advertise(n.locate(net.TCPAddrFromAddrPort(bound.AddrPort())), fixed)
	if err != nil {
		return "", err
	}
	if bound.IP.IsUnspecified() && n.Advertise.Hosts == nil {
		// Publish only IPv4 loopback, which is the address that ListenUDPOnLoopback keeps.
		loc.Addrs = slices.DeleteFunc(loc.Addrs, func(a netip.Addr) bool { return a == netip.IPv6Loopback() })
	}
	for len(loc.Addrs) > 1 {
		b, err := loc.AppendBinary(nil)
		if text := base64.RawURLEncoding.EncodeToString(b); err != nil || len(text) <= maxUDPAddress {
			return text, err
		}
		// Drop the worst address that is not loopback. The last two may be loopback.
		worst := max(len(loc.Addrs)-3, 0)
		loc.Addrs = slices.Delete(loc.Addrs, worst, worst+1)
	}
	return netip.AddrPortFrom(loc.Addrs[0], loc.Port).String(), nil
}

// ParseUDP undoes [Network.PublishUDP].
func ParseUDP(text string) (Location, error) {
	if only, err := netip.ParseAddrPort(text); err == nil {
		return Location{Port: only.Port(), Addrs: []netip.Addr{only.Addr()}}, nil
	}
	b, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return Location{}, fmt.Errorf("%q is not a UDP address", text)
	}
	loc, _, err := ParseLocation(b)
	return loc, err
}

// Guard makes a listener on UDP hang up on connections to an address that may not be used.
func (n Network) Guard(l net.Listener) net.Listener { return guarded{l, n} }

type guarded struct {
	net.Listener
	network Network
}

func (g guarded) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		// Not every system tells which address a datagram was sent to.
		if local := addrOf(conn.LocalAddr()); local.IsUnspecified() || g.network.Allows(local) {
			return conn, nil
		}
		conn.Close()
	}
}
