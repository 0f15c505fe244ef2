package launch

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

var (
	passedOn   = slices.Concat(endingSignals, []os.Signal{unix.SIGUSR1, unix.SIGUSR2})
	jobControl = []os.Signal{unix.SIGTSTP, unix.SIGCONT}
)

// quitRequestsReport is true because the ranks get SIGQUIT only through the launcher, which
// can therefore use it to request a report.
const quitRequestsReport = true

// controlJob suspends the ranks and then this process, if that is what sig
// asks for, and reports whether it was. SIGCONT is passed on like any other.
func controlJob(c processSet, sig syscall.Signal) bool {
	if sig != unix.SIGTSTP {
		return false
	}
	// If this group leads the session, no shell could resume the job, so do not suspend it.
	// The kernel also drops SIGTSTP in that case.
	if session, err := unix.Getsid(0); err != nil || session != unix.Getpgrp() {
		c.signal(sig)
		// A Go program that has caught SIGTSTP cannot get its default back.
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // a process may always signal itself
	}
	return true
}

func signalName(sig syscall.Signal) string {
	return cmp.Or(unix.SignalName(sig), fmt.Sprintf("signal %d", int(sig)))
}
