package rdmadev

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// LockLimit returns how much memory this process may register.
func LockLimit() uint64 {
	var capabilities [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0])
	exempt := err == nil && capabilities[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0 && !inUserNamespace()
	var limit unix.Rlimit
	if exempt || unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil {
		return Unlimited
	}
	return limit.Cur
}

// inUserNamespace reports whether this process's privileges are only a container's.
func inUserNamespace() bool {
	users, err := os.ReadFile("/proc/self/uid_map")
	return err == nil && !slices.Equal(strings.Fields(string(users)), []string{"0", "0", "4294967295"})
}
