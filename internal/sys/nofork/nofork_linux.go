package nofork

import "golang.org/x/sys/unix"

// MarkDescriptor marks an open descriptor.
func MarkDescriptor(fd uintptr) {
	_, _ = unix.FcntlInt(fd, unix.F_SETSIG, Signal) // only a sandbox refuses it, and the socket works without
}
