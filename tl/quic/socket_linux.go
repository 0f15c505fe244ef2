package quic

import (
	"net"

	"golang.org/x/sys/unix"
)

// exceedReadCap goes past net.core.rmem_max, if the process has the privilege.
func exceedReadCap(conn *net.UDPConn, size int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, size) })
	}
}
