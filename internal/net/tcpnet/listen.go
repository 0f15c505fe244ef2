package tcpnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/tagwire/tagwire/internal/sys/nofork"
)

// Listen listens on hostport. An empty host is every interface that may be used,
// in both families where IPv6 exists; port 0 is any port in the range; and "" is both.
//
// Connections have no keep-alive, because the layers above check liveness, and
// no multipath TCP, which is slower and lacks some socket options.
func (n Network) Listen(hostport string) (net.Listener, error) {
	if hostport == "" {
		hostport = ":0"
	}
	l, err := n.listen(hostport)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w%s", hostport, reason(err), listenAdvice(err))
	}
	return l, nil
}

func (n Network) listen(hostport string) (*listener, error) {
	host, port, err := net.SplitHostPort(hostport)
	if err != nil {
		return nil, err
	}
	if err := n.checkInterfaces(); err != nil {
		return nil, err
	}
	config := listenConfig()
	l := &listener{network: n}
	bind := func(port string) (err error) {
		l.Listener, err = config.Listen(context.Background(), "tcp", net.JoinHostPort(host, port))
		return err
	}
	fixed := strings.TrimLeft(port, "0") != ""
	if fixed {
		err = bind(port)
	} else {
		err = n.inRange(func(port uint16) error { return bind(strconv.Itoa(int(port))) })
	}
	if err != nil {
		return nil, err
	}
	nofork.Mark(l.Listener)
	if bound := addrOf(l.Addr()); !bound.IsUnspecified() && !n.Allows(bound) {
		err = errors.New("TAGWIRE_INTERFACES leaves that address out")
	} else {
		l.where, err = n.advertise(n.locate(l.Addr()), fixed)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func listenConfig() *net.ListenConfig {
	config := &net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	return config
}

// A listener applies a network's settings to the connections that it accepts.
type listener struct {
	net.Listener
	network Network
	where   Location
}

// Accept closes connections to an address that may not be used. Filtering here lets one
// socket, and so one port, serve all addresses; with a socket for each address, the same port
// might not be free on all.
func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if local := addrOf(conn.LocalAddr()); l.network.Allows(local) && l.network.setTrafficClass(conn, local) == nil {
			return conn, nil
		}
		conn.Close()
	}
}

func listenAdvice(err error) string {
	_, malformed := errors.AsType[*net.AddrError](err)
	switch {
	case malformed:
		return ` (want host:port, such as ":7000" or "127.0.0.1:0")`
	case errors.Is(err, errInUse):
		return " (choose another port, or 0 for any)"
	case errors.Is(err, errNotLocal):
		return " (no interface has that address; leave the host empty for all of them)"
	}
	return ""
}
