//go:build unix

package cluster

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// connFromFD turns an inherited socket into a connection, and closes the descriptor. If fd is
// anything else it is left open, since the number may have been reused.
func connFromFD(fd int) (net.Conn, error) {
	if _, err := unix.Getpeername(fd); err != nil {
		return nil, fmt.Errorf("not a connected socket (%w)", err)
	}
	// What Go opens is closed on exec, so it cannot have been inherited.
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return nil, errors.New("not a socket that this process has inherited")
	}
	file := os.NewFile(uintptr(fd), "PMI_FD")
	defer file.Close()
	return net.FileConn(file)
}
