package tcpnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"syscall"
)

// Dial connects to hostport from an address of this host. Given the zero
// address, it picks one on an interface that may be used.
func (n Network) Dial(ctx context.Context, from netip.Addr, hostport string) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1}
	dialer.SetMultipathTCP(false)
	switch to, notLiteral := netip.ParseAddrPort(hostport); {
	case !n.restricted():
	case from.IsValid():
		if !n.Allows(from) {
			return nil, fmt.Errorf("TAGWIRE_INTERFACES leaves out %v", from)
		}
	case notLiteral == nil:
		var err error
		from, err = n.source(to)
		if err != nil {
			return nil, err
		}
	default: // a host name: check each of its addresses as the dialer tries it
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			to, err := netip.ParseAddrPort(address)
			if err == nil {
				_, err = n.route(to)
			}
			return err
		}
	}
	if from.IsValid() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0))
	}
	conn, err := dialer.DialContext(ctx, "tcp", hostport)
	if err != nil {
		return nil, explainDial(reason(err), hostport)
	}
	if err := n.setTrafficClass(conn, addrOf(conn.LocalAddr())); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// source returns the address to dial from, or the zero address if the system's
// own choice will do. Two interfaces may share a subnet, and only one be allowed.
func (n Network) source(to netip.AddrPort) (netip.Addr, error) {
	routed, err := n.route(to)
	if err == nil || !routed.IsValid() {
		return netip.Addr{}, err
	}
	for _, a := range n.usable(interfaceAddrs()) {
		if a.subnet.Contains(to.Addr()) {
			return a.addr, nil
		}
	}
	return netip.Addr{}, err
}

// route returns the address from which the system would reach to, and an error
// if there is none or it may not be used.
func (n Network) route(to netip.AddrPort) (netip.Addr, error) {
	probe, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to)) // this sends nothing
	if err != nil {
		return netip.Addr{}, explainDial(reason(err), to.String())
	}
	from := addrOf(probe.LocalAddr())
	_ = probe.Close() // it has carried nothing
	if !n.Allows(from) {
		return from, fmt.Errorf("it is reached from %v, which TAGWIRE_INTERFACES leaves out", from)
	}
	return from, nil
}
