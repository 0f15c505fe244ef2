//go:build unix

package tcpnet

import (
	"cmp"
	"math"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	errAborted       = unix.ECONNABORTED
	errBrokenPipe    = unix.EPIPE
	errForbidden     = unix.EACCES
	errNoFamily      = unix.EAFNOSUPPORT
	errNoRoute       = unix.ENETUNREACH
	errInUse         = unix.EADDRINUSE
	errNoDescriptors = unix.EMFILE
	errNotLocal      = unix.EADDRNOTAVAIL
	errRefused       = unix.ECONNREFUSED
	errReset         = unix.ECONNRESET
)

// DescriptorLimit returns how many descriptors this process may have open.
func DescriptorLimit() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// sharePort sets whether another socket of this user may take the same port.
func sharePort(socket syscall.RawConn, shared bool) (err error) {
	value := 0
	if shared {
		value = 1
	}
	closed := socket.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, value) })
	return cmp.Or(closed, err)
}
