package tcpnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/tagwire/tagwire/internal/sys/nofork"
)

// Loopback is the address of a listener that serves only its own network namespace.
var Loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// AllHere reports whether every location is in this network namespace. An equal namespace ID
// does not prove that, since a clone of this machine has it too, so each address must
// also be one of this host's.
func AllHere(locations []Location) bool {
	namespaceID, own := LocalNamespaceID(), ownAddrs()
	for _, loc := range locations {
		if namespaceID == 0 || loc.NamespaceID != namespaceID {
			return false
		}
		for _, addr := range loc.Addrs {
			if !own(addr) {
				return false
			}
		}
	}
	return true
}

// ListenOnLoopback listens on [Loopback] at the port of wide, which must come from
// [Network.Listen] and listen on every interface. New loopback connections then go to the
// result, so wide can be closed without refusing any of them.
func (n Network) ListenOnLoopback(wide net.Listener) (net.Listener, error) {
	old := wide.(*listener).Listener.(*net.TCPListener)
	l, err := bindBeside(old, wide.Addr(), func(config *net.ListenConfig, hostport string) (*net.TCPListener, error) {
		l, err := config.Listen(context.Background(), "tcp", hostport)
		tcp, _ := l.(*net.TCPListener)
		return tcp, err
	})
	if err != nil {
		return nil, err
	}
	return &listener{Listener: l, network: n, where: n.locate(l.Addr())}, nil
}

// ListenUDPOnLoopback is ListenOnLoopback for a socket from [Network.ListenUDP].
func (n Network) ListenUDPOnLoopback(wide *net.UDPConn) (*net.UDPConn, error) {
	conn, err := bindBeside(wide, wide.LocalAddr(), func(config *net.ListenConfig, hostport string) (*net.UDPConn, error) {
		conn, err := config.ListenPacket(context.Background(), "udp", hostport)
		udp, _ := conn.(*net.UDPConn)
		return udp, err
	})
	if err != nil {
		return nil, err
	}
	if err := n.setTrafficClass(conn, Loopback); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// bindBeside calls bind for Loopback and the port of wide, which is bound at addr. The
// two sockets allow their port to be shared only for that moment.
func bindBeside[S syscall.Conn](wide S, addr net.Addr, bind func(*net.ListenConfig, string) (S, error)) (S, error) {
	config := listenConfig()
	config.Control = func(_, _ string, socket syscall.RawConn) error { return sharePort(socket, true) }
	_, port, _ := net.SplitHostPort(addr.String()) // it is a TCP or UDP address
	hostport := net.JoinHostPort(Loopback.String(), port)

	setShared(wide, true)
	defer setShared(wide, false)
	narrow, err := bind(config, hostport)
	if err != nil {
		return narrow, fmt.Errorf("cannot listen on %s: %w", hostport, reason(err))
	}
	setShared(narrow, false)
	nofork.Mark(narrow)
	return narrow, nil
}

// setShared reports no error. If the port cannot be shared, the second bind says so.
func setShared(conn syscall.Conn, shared bool) {
	if socket, err := conn.SyscallConn(); err == nil {
		_ = sharePort(socket, shared)
	}
}
