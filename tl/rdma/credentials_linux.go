package rdma

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// asAnyThread calls post so that it succeeds only if it would on every thread.
//
// Some devices, such as Soft-RoCE, take work through a system call that demands the very
// credentials that opened them, and not an equal copy. Threads share theirs until the
// process changes its user or group, which gives each a copy. From then on a trial would
// pass or fail by the luck of its thread, so this one is given a new copy first.
func asAnyThread(post func() error) error {
	if !changedIdentity() {
		return post()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Setting this flag makes the copy, even if the value stays. Where that is forbidden,
	// the trial is as good as its thread.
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
