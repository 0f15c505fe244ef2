package testenv

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// dieWithParent covers a child that is stopped, and so cannot see its input end.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

func stop(tb testing.TB, p *os.Process) {
	tb.Helper()
	require.NoError(tb, p.Signal(syscall.SIGSTOP))
	var err error = unix.EINTR
	for err == unix.EINTR {
		err = unix.Waitid(unix.P_PID, p.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	require.NoError(tb, err)
}

func resume(tb testing.TB, p *os.Process) {
	tb.Helper()
	require.NoError(tb, p.Signal(syscall.SIGCONT))
}

// quit makes a Go process print its stacks and exit, even if it is stopped.
func quit(p *os.Process) {
	_ = p.Signal(syscall.SIGQUIT) // it may have exited already
	_ = p.Signal(syscall.SIGCONT)
}
