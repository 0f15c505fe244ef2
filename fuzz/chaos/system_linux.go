package main

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// isolate gives a rank a process group, in which to look for what it leaves, and
// has it die with this process.
func isolate(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return nil
}

// leftProcesses reports whether the group of a rank that has ended is still there.
func leftProcesses(p *os.Process) bool { return unix.Kill(-p.Pid, 0) == nil }

// sleepExactly is free of the runtime's rounding to a millisecond.
func sleepExactly(d time.Duration) {
	left := unix.NsecToTimespec(int64(d))
	for unix.Nanosleep(&left, &left) == unix.EINTR {
		continue
	}
}

// harmSelf returns when the process has been continued. It signals the calling
// thread, which therefore cannot run on before the signal takes effect.
func harmSelf(h harm) {
	signal := unix.SIGSTOP
	if h == kill {
		signal = unix.SIGKILL
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), signal) // a thread may always signal itself
}

func resume(p *os.Process) { _ = p.Signal(syscall.SIGCONT) } // it may have exited

// quit makes a rank print its goroutines and exit, even if it is stopped.
func quit(p *os.Process) {
	_ = p.Signal(syscall.SIGQUIT) // it may have exited
	resume(p)
}
