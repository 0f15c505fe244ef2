package tcpnet

import (
	"net"

	"golang.org/x/sys/unix"
)

// maxUnsent is enough to keep a fast network busy between two writes.
const maxUnsent = 64 << 10

// LimitUnsent keeps a connection, or the one under its TLS, from taking much more
// than it can send at once. The kernel would otherwise let a slow one take megabytes
// that a faster one could carry. Failure costs only speed, and is not reported.
func LimitUnsent(conn net.Conn) {
	tcp, ok := Socket(conn)
	if !ok {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
		})
	}
}
