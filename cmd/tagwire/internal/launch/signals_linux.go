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

// quitAsks says that SIGQUIT can ask for a report, since the ranks get it only from here.
const quitAsks = true

// controlJob suspends the ranks and then this process, if that is what sig
// asks for, and reports whether it was. SIGCONT is passed on like any other.
func controlJob(c crew, sig syscall.Signal) bool {
	if sig != unix.SIGTSTP {
		return false
	}
	// In the group that leads the session there is no shell above to resume the
	// job. The kernel would drop the signal there, too.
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
