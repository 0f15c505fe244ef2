package rdma

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// asAnyThread calls post so that it succeeds only if it would on every thread.
//
// Some devices, such as Soft-RoCE, take work through a system call that requires the same
// kernel credentials object that opened the device. Threads share that object until the
// process changes its user or group, which gives each thread a copy. A trial would then pass
// or fail depending on its thread, so this function gives its thread a new copy first.
func asAnyThread(post func() error) error {
	if !changedIdentity() {
		return post()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Setting this flag copies the credentials even if its value does not change. If the call is
	// forbidden, the trial shows only whether this thread works.
	if keep, err := unix.PrctlRetInt(unix.PR_GET_KEEPCAPS, 0, 0, 0, 0); err == nil {
		_ = unix.Prctl(unix.PR_SET_KEEPCAPS, uintptr(keep), 0, 0, 0)
	}
	err := post()
	if errors.Is(err, unix.EACCES) {
		return fmt.Errorf("%w: the process has changed its user or group, which this device forbids; start it as that user", err)
	}
	return err
}

// changedIdentity reports whether the process has another user or group than it began with.
func changedIdentity() bool {
	const atUID, atEUID, atGID, atEGID = 11, 12, 13, 14
	now := map[uintptr]int{atUID: unix.Getuid(), atEUID: unix.Geteuid(), atGID: unix.Getgid(), atEGID: unix.Getegid()}
	atStart, _ := unix.Auxv() // empty if unknown
	for _, entry := range atStart {
		if id, ok := now[entry[0]]; ok && uintptr(id) != entry[1] {
			return true
		}
	}
	return false
}
