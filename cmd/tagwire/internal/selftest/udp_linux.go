package selftest

import (
	"errors"

	"golang.org/x/sys/unix"
)

// grantedBuffers asks for a UDP socket's buffers as the quic lane does, and returns what it gets.
func grantedBuffers(size int) (receive, send int, err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, 0, err
	}
	for _, option := range []int{unix.SO_RCVBUF, unix.SO_RCVBUFFORCE, unix.SO_SNDBUF} {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, size) // a refusal shows in the sizes
	}
	receive, receiveErr := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
	send, sendErr := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF)
	// Linux doubles what it grants, for its own book-keeping.
	return receive / 2, send / 2, errors.Join(receiveErr, sendErr, unix.Close(fd))
}
