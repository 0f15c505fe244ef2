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

// clearInterface edits the control messages with which quic-go answers a dialer. They
// give the source address, and also tie the packet to the interface on which the
// connection began. Without that tie, packets follow the routes as those change.
func clearInterface(oob []byte) {
	for len(oob) > 0 {
		h, value, rest, err := unix.ParseOneSocketControlMessage(oob)
		if err != nil {
			return
		}
		oob = rest
		switch {
		case h.Level == unix.IPPROTO_IP && h.Type == unix.IP_PKTINFO && len(value) == unix.SizeofInet4Pktinfo:
			clear(value[:4])
		case h.Level == unix.IPPROTO_IPV6 && h.Type == unix.IPV6_PKTINFO && len(value) == unix.SizeofInet6Pktinfo:
			clear(value[net.IPv6len:])
		}
	}
}
