// Package nofork marks the sockets that a forked child must let go of.
//
// Go programs never fork without exec, but programs that use the C library do. A child that kept
// a rank's sockets would hide that rank's death. So the C library's fork handler looks for the mark.
package nofork

import "syscall"

// Signal is the mark: the signal that F_SETSIG has chosen for the socket. It is never sent,
// since the socket lacks O_ASYNC. Copies of the descriptor share it.
const Signal = 63

// Mark marks a connection or a listener, if it has a descriptor.
func Mark(socket any) {
	if conn, ok := socket.(syscall.Conn); ok {
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(MarkDescriptor) // fails only if it is closed
		}
	}
}
