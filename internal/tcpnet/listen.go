package tcpnet

import (
	"context"
	"errors"
	"fmt"
	"net"
)

// Listen listens on hostport. An empty host is every interface, in both
// families where IPv6 exists; port 0 is any port; and "" is both.
//
// Connections have no keep-alive, because the layers above judge liveness, and
// no multipath TCP, which is slower and lacks some socket options.
func Listen(hostport string) (net.Listener, error) {
	if hostport == "" {
		hostport = ":0"
	}
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	l, err := config.Listen(context.Background(), "tcp", hostport)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w%s", hostport, reason(err), listenAdvice(err))
	}
	return l, nil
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
