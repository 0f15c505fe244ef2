package tcpnet

import (
	"syscall"

	"golang.org/x/sys/windows"
)

const (
	errAborted       = windows.WSAECONNABORTED
	errBrokenPipe    = windows.ERROR_BROKEN_PIPE
	errForbidden     = windows.WSAEACCES
	errNoFamily      = windows.WSAEAFNOSUPPORT
	errNoRoute       = windows.WSAENETUNREACH
	errInUse         = windows.WSAEADDRINUSE
	errNoDescriptors = windows.WSAEMFILE
	errNotLocal      = windows.WSAEADDRNOTAVAIL
	errRefused       = windows.WSAECONNREFUSED
	errReset         = windows.WSAECONNRESET
)

// DescriptorLimit returns how many handles this process may have open, which
// on Windows is fixed.
func DescriptorLimit() int { return 1 << 24 }

// sharePort has nothing to do: Windows lets one address have the port of a wildcard.
func sharePort(syscall.RawConn, bool) error { return nil }
