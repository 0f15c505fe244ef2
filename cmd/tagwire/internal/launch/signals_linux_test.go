package launch

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// A launcherProcess runs a job in a process group of its own, as a shell would.
// Its input stays open and silent, and both its outputs are the transcript.
type launcherProcess struct {
	transcript
	cmd    *exec.Cmd
	output *os.File
}

func startLauncher(t *testing.T, ranks int, command ...string) *launcherProcess {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer w.Close()
	cmd := exec.CommandContext(t.Context(), self, append([]string{"launcher", strconv.Itoa(ranks)}, command...)...)
	cmd.Stdout, cmd.Stderr = w, w
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return &launcherProcess{newTranscript(t, r), cmd, r}
}

// signal signals the launcher's whole group, as a terminal does.
func (l *launcherProcess) signal(sig syscall.Signal) {
	require.NoError(l.t, unix.Kill(-l.cmd.Process.Pid, sig))
}

func (l *launcherProcess) status() int {
	awaitState(l.t, l.cmd.Process.Pid, dead)
	_ = l.cmd.Wait() // the state says more than the error
	return l.cmd.ProcessState.ExitCode()
}

func TestSignalsArePassedOnOnce(t *testing.T) {
	// Caught here, SIGHUP starts with its default in children even under nohup.
	defer catchHangups()()
	l := startLauncher(t, 2, self, "listen")
	ranks := []int{atoi(t, l.line()), atoi(t, l.line())}
	for _, sig := range []syscall.Signal{unix.SIGUSR1, unix.SIGUSR2, unix.SIGHUP, unix.SIGQUIT, unix.SIGINT, unix.SIGTERM, unix.SIGUSR1} {
		if sig == unix.SIGQUIT { // the first asks for a report
			l.signal(sig)
			l.until("ranks 0-1: no call of Init yet\n")
			l.until("goes to the ranks)\n")
		}
		l.signal(sig)
		for range ranks {
			require.Equal(t, sig.String(), l.line())
		}
	}
	l.signal(unix.SIGINT)
	assert.Equal(t, "interrupted twice: the ranks were killed\n", l.rest())
	assert.Equal(t, 130, l.status())
	for _, pid := range ranks {
		assert.Zero(t, state(pid))
	}
}

func catchHangups() (stop func()) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, unix.SIGHUP)
	return func() { signal.Stop(hangups) }
}

func TestDeathByAPassedSignal(t *testing.T) {
	t.Parallel()
	l := startLauncher(t, 1, "sh", "-c", "echo up; exec sleep 600")
	l.line()
	l.signal(unix.SIGTERM)
	assert.Equal(t, "tagwire: rank 0 was killed by SIGTERM\n", l.rest())
	assert.Equal(t, 143, l.status())
}

func TestSuspendAndResume(t *testing.T) {
	t.Parallel()
	l := startLauncher(t, 2, "sh", "-c", "echo $$; exec sleep 600")
	pids := []int{l.cmd.Process.Pid, atoi(t, l.line()), atoi(t, l.line())}
	for range 2 {
		l.signal(unix.SIGTSTP)
		for _, pid := range pids {
			awaitState(t, pid, "T")
		}
		l.signal(unix.SIGCONT)
		for _, pid := range pids {
			awaitState(t, pid, "S")
		}
	}
}

func TestClosedOutputEndsTheJob(t *testing.T) {
	t.Parallel()
	l := startLauncher(t, 2, "yes")
	assert.Equal(t, "y", l.line())
	l.output.Close()
	assert.Equal(t, 141, l.status())
}

func TestStalledReaderDoesNotKeepTheJobAlive(t *testing.T) {
	t.Parallel()
	l := startLauncher(t, 1, "sh", "-c", "echo $$; head -c 100000 /dev/zero; exec sleep 600")
	rank := atoi(t, l.line())
	require.Eventually(t, func() bool {
		name, _ := os.ReadFile("/proc/" + strconv.Itoa(rank) + "/comm")
		return string(name) == "sleep\n"
	}, timeLeft, time.Millisecond)
	l.signal(unix.SIGTERM)
	assert.Equal(t, 143, l.status())
}

func TestInterruptedBuild(t *testing.T) {
	scratch := enterModule(t)
	bin := t.TempDir()
	slowGo := "#!/bin/sh\n: >\"$GOTMPDIR/work\"; echo building >&2; exec sleep 600\n"
	require.NoError(t, os.WriteFile(filepath.Join(bin, "go"), []byte(slowGo), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	l := startLauncher(t, 2, "./hello")
	assert.Equal(t, "building", l.line())
	require.NoError(t, l.cmd.Process.Signal(unix.SIGINT))
	assert.Equal(t, "stopped by SIGINT before any rank had started\n", l.rest())
	assert.Equal(t, 130, l.status())
	assertEmptyDir(t, scratch)
}
