package peeruser

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// pidfdGetUserNamespace is the ioctl PIDFD_GET_USER_NAMESPACE of Linux 6.11.
const pidfdGetUserNamespace = 0xff09

// Same reports whether the other end of a connected Unix socket belongs to this
// process's user.
func Same(socket int) bool {
	cred, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil || cred.Uid != uint32(os.Geteuid()) {
		return false
	}
	// The kernel reports every user that this user namespace does not map as the overflow id,
	// so two processes with that id may still be different users.
	return cred.Uid != overflowID() || mapsEveryUser() || sharesUserNamespace(socket)
}

func overflowID() uint32 {
	const byDefault = 65534
	text, _ := os.ReadFile("/proc/sys/kernel/overflowuid") // a sandbox may hide it
	id, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return byDefault
	}
	return uint32(id)
}

// mapsEveryUser is true of a process that is in no user namespace of its own.
func mapsEveryUser() bool {
	text, _ := os.ReadFile("/proc/self/uid_map") // an unreadable file gives false
	return slices.Equal(strings.Fields(string(text)), []string{"0", "0", "4294967295"})
}

// sharesUserNamespace reports whether the socket's peer is in this user namespace, where
// its id means what ours does. The kernel answers only a process that may inspect the peer.
func sharesUserNamespace(socket int) bool {
	process, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	if err != nil {
		return false
	}
	defer closeDescriptor(process)
	namespace, err := unix.IoctlRetInt(process, pidfdGetUserNamespace)
	if err != nil {
		return false
	}
	defer closeDescriptor(namespace)
	var theirs, ours unix.Stat_t
	if unix.Fstat(namespace, &theirs) != nil || unix.Stat("/proc/self/ns/user", &ours) != nil {
		return false
	}
	return theirs.Dev == ours.Dev && theirs.Ino == ours.Ino
}

// closeDescriptor closes a descriptor that holds no unwritten data, so errors do not matter.
func closeDescriptor(fd int) { _ = unix.Close(fd) }
