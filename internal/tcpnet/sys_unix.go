//go:build unix

package tcpnet

import (
	"math"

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
