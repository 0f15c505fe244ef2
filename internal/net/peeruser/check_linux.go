package peeruser

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// A Check finds the user of a connection's peer. Both sides make one at the same
// time: one calls Listen, the other then calls Connect, and after that both call
// Same. No method waits, and a step that fails only makes Same report false.
//
// TCP and UDP do not name the peer's user, and the owner of the other socket may be
// only a proxy. So the two sides meet for a moment on an abstract Unix socket that is
// named after the connection's two addresses. They find each other there only if they
// share a network namespace and nothing relays the connection.
//
// The zero Check reports false.
type Check struct {
	name      string // of the abstract socket; empty if none is needed or possible
	listener  int
	listening bool
	same      bool
}

// NewCheck returns a check that must be closed. dialed is true on the side that made conn.
func NewCheck(conn net.Conn, dialed bool) Check {
	var c Check
	if socket, ok := conn.(*net.UnixConn); ok {
		raw, err := socket.SyscallConn()
		if err == nil {
			_ = raw.Control(func(fd uintptr) { c.same = Same(int(fd)) }) // fails only if conn is closed
		}
		return c
	}
	dialer, acceptor := addrPort(conn.LocalAddr()), addrPort(conn.RemoteAddr())
	if !dialed {
		dialer, acceptor = acceptor, dialer
	}
	if dialer.IsValid() && acceptor.IsValid() {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %v %v", conn.LocalAddr().Network(), dialer, acceptor))
		c.name = fmt.Sprintf("@tagwire.user-%x", sum)
	}
	return c
}

func addrPort(a net.Addr) netip.AddrPort {
	ip, ok := a.(interface{ AddrPort() netip.AddrPort })
	if !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip.AddrPort().Addr().Unmap().WithZone(""), ip.AddrPort().Port())
}

func newSocket() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

// Listen is the first step, on one side.
func (c *Check) Listen() {
	if c.name == "" {
		return
	}
	socket, err := newSocket()
	if err != nil {
		return
	}
	if unix.Bind(socket, &unix.SockaddrUnix{Name: c.name}) != nil || unix.Listen(socket, 1) != nil {
		closeDescriptor(socket)
		return
	}
	c.listener, c.listening = socket, true
}

// Connect is the second step, on the other side.
func (c *Check) Connect() {
	if c.name == "" {
		return
	}
	socket, err := newSocket()
	if err != nil {
		return
	}
	defer closeDescriptor(socket) // the listener can still accept it, and see whose it was
	err = unix.Connect(socket, &unix.SockaddrUnix{Name: c.name})
	c.same = err == nil && Same(socket)
}

// Same is the last step. It reports whether the peer runs under this process's user id.
func (c *Check) Same() bool {
	if !c.listening {
		return c.same
	}
	defer c.Close()
	socket, _, err := unix.Accept4(c.listener, unix.SOCK_CLOEXEC)
	if err != nil {
		return false
	}
	defer closeDescriptor(socket)
	c.same = Same(socket)
	return c.same
}

// Close releases the check. It may be called again.
func (c *Check) Close() {
	if c.listening {
		closeDescriptor(c.listener)
		c.listening = false
	}
}
