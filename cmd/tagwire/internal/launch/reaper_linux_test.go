package launch

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

func init() {
	// cores prints the cores that a rank may use.
	roles["cores"] = func(rank int, _ []string) int {
		cores, _ := allowedCores()
		fmt.Println(rank, cores)
		return 0
	}
	// dominoes connects every rank to the last, which then dies as args[1]
	// says. The others fail as soon as they see it.
	roles["dominoes"] = func(rank int, args []string) int {
		size, _ := strconv.Atoi(os.Getenv("TAGWIRE_SIZE"))
		if rank < size-1 {
			for deadline := time.Now().Add(timeLeft); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
				if conn, err := net.Dial("unix", args[0]); err == nil {
					_, _ = io.Copy(io.Discard, conn)
					unix.Exit(1)
				}
			}
			return 99
		}
		listener, err := net.Listen("unix", args[0])
		peers := make([]net.Conn, size-1)
		for i := 0; i < len(peers) && err == nil; i++ {
			if peers[i], err = listener.Accept(); err == nil {
				defer peers[i].Close()
			}
		}
		if args[1] == "kill" {
			_ = unix.Kill(os.Getpid(), unix.SIGKILL)
		}
		unix.Exit(3)
		return 99
	}
}

func shellJob(ranks int, script string, args ...string) Job {
	return Job{Program: "sh", Args: append([]string{"-c", script, "sh"}, args...), Ranks: ranks}
}

// state returns the letter for a process's state, or 0 if there is no process.
func state(pid int) byte {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if i := bytes.LastIndexByte(stat, ')'); i >= 0 {
		return stat[i+2]
	}
	return 0
}

func awaitState(t *testing.T, pid int, states string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.IndexByte(states, state(pid)) >= 0 },
		timeLeft, time.Millisecond, "process %d is in none of the states %q", pid, states)
}

// dead are the states of a process that has ended, reaped or not.
const dead = "\x00Z"

func atoi(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(text)
	require.NoError(t, err)
	return n
}

// brood returns a script that starts descendants which ignore SIGTERM and hold the output
// open: a child, one in a session of its own, and an orphan. It prints their pids.
func brood(t *testing.T) string {
	t.Helper()
	if _, err := exec.LookPath("setsid"); err != nil {
		testenv.Skip(t, "needs setsid, from util-linux: %v", err)
	}
	return `trap "" TERM; sleep 600 & echo $!; setsid sleep 600 & echo $!; (setsid sleep 600 & echo $!); `
}

func TestNoDescendantOutlivesTheJob(t *testing.T) {
	t.Parallel()
	status, out := runJob(t, shellJob(2, brood(t)))
	assert.Zero(t, status)
	require.Len(t, lines(out), 6)
	for _, pid := range lines(out) {
		assert.Zero(t, state(atoi(t, pid)))
	}
}

func TestReaperGetsWhatItsLoaderMayNeed(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("LD_LIBRARY_PATH", folder)
	status, out := runJob(t, shellJob(1, `tr '\0' '\n' </proc/$PPID/environ | grep ^LD_LIBRARY_PATH=`))
	assert.Zero(t, status)
	assert.Equal(t, "LD_LIBRARY_PATH="+folder+"\n", out)
}

func TestChildrenGetTheirGrace(t *testing.T) {
	t.Parallel()
	job := shellJob(1, `(trap 'sleep 0.2; echo tidied; exit' TERM; sleep 600 & : >"$1"; wait) &
		until [ -e "$1" ]; do sleep 0.01; done`, filepath.Join(t.TempDir(), "ready"))
	job.Grace = timeLeft
	status, out := runJob(t, job)
	assert.Zero(t, status)
	assert.Equal(t, "tidied\n", out)
}

func TestKeepGoing(t *testing.T) {
	t.Parallel()
	job := shellJob(3, `case $TAGWIRE_RANK in
		0) sleep 1.3; echo survived;;
		1) echo $$ >"$1"; exit 4;;
		2) until [ -s "$1" ] && [ ! -e /proc/$(cat "$1") ]; do sleep 0.1; done; exit 5;;
	esac`, filepath.Join(t.TempDir(), "pid"))
	job.KeepGoing = true
	status, out := runJob(t, job)
	assert.Equal(t, 4, status)
	assert.ElementsMatch(t, []string{"tagwire: rank 1 exited with status 4", "tagwire: rank 2 exited with status 5", "survived"}, lines(out))
}

func TestTheFirstToDieIsReported(t *testing.T) {
	t.Parallel()
	for range 5 {
		status, out := runJob(t, roleJob(4, "dominoes", filepath.Join(t.TempDir(), "s"), "exit"))
		assert.Equal(t, 3, status)
		assert.Equal(t, "tagwire: rank 3 exited with status 3\n", out)

		status, out = runJob(t, roleJob(4, "dominoes", filepath.Join(t.TempDir(), "s"), "kill"))
		assert.Equal(t, 137, status)
		assert.Equal(t, "tagwire: rank 3 was killed by SIGKILL\n", out)
	}
}

func TestOrderOfDeathSurvivesALateReaper(t *testing.T) {
	t.Parallel()
	l := startLauncher(t, 2, "sh", "-c", `trap "exit 1" USR1; trap "echo ping" USR2
		echo $TAGWIRE_RANK $$ $PPID; while sleep 0.01; do :; done`)
	var pids [2]int
	var reaper int
	for range pids {
		fields := strings.Fields(l.line())
		pids[atoi(t, fields[0])], reaper = atoi(t, fields[1]), atoi(t, fields[2])
	}
	// A guardian that passes a signal on has finished starting the ranks.
	l.signal(unix.SIGUSR2)
	l.until("ping\nping\n")
	require.NoError(t, unix.Kill(reaper, unix.SIGSTOP))
	awaitState(t, reaper, "T")
	for _, rank := range []int{1, 0} {
		assert.NoError(t, unix.Kill(pids[rank], unix.SIGUSR1))
		awaitState(t, pids[rank], dead)
	}
	require.NoError(t, unix.Kill(reaper, unix.SIGCONT))
	assert.Equal(t, "tagwire: rank 1 exited with status 1\n", l.rest())
}

func TestBind(t *testing.T) {
	t.Parallel()
	allowed, err := allowedCores()
	require.NoError(t, err)
	for _, ranks := range []int{1, 2, 3} {
		job := roleJob(ranks, "cores")
		job.Bind = true
		var want []string
		for rank, cores := range divideCores(allowed, ranks) {
			want = append(want, fmt.Sprint(rank, " ", cores))
		}
		status, out := runJob(t, job)
		assert.Zero(t, status)
		assert.ElementsMatch(t, want, lines(out))
	}
}

func TestRankBoundToOneCoreGetsTwoThreads(t *testing.T) {
	t.Parallel()
	allowed, err := allowedCores()
	require.NoError(t, err)
	maxProcs := func(ranks int, bind bool, given string) string {
		job := shellJob(ranks, `[ "$TAGWIRE_RANK" != 0 ] || printf %s "$GOMAXPROCS"`)
		job.Bind, job.Env = bind, []string{"GOMAXPROCS=" + given}
		status, out := runJob(t, job)
		assert.Zero(t, status)
		return strings.TrimSpace(out)
	}
	assert.Equal(t, "2", maxProcs(len(allowed), true, ""))
	assert.Equal(t, "1", maxProcs(len(allowed), true, "1"), "the user's choice")
	assert.Empty(t, maxProcs(len(allowed), false, ""), "not bound")
	if len(allowed) > 1 {
		assert.Empty(t, maxProcs(1, true, ""), "bound to several cores")
	}
}

func TestRanksInheritOnlyTheirOwnFiles(t *testing.T) {
	t.Parallel()
	_, out := runJob(t, shellJob(3, `for fd in 3 4 5 6 7 8 9; do [ -e /proc/$$/fd/$fd ] && echo $fd; done; true`))
	assert.Empty(t, out)
}

// It is not parallel: a fork elsewhere would keep the file open for writing.
func TestFilesThatTheSystemRefuses(t *testing.T) {
	for text, want := range map[string]int{"#!/twtest/missing\n": StatusNotFound, "echo no interpreter\n": StatusNotExecutable} {
		script := filepath.Join(t.TempDir(), "script")
		require.NoError(t, os.WriteFile(script, []byte(text), 0o700))
		for _, start := range []func(plan, stdio) (processSet, error){startProcesses, startPlain} {
			status, out := runJobOn(t, Job{Program: script, Ranks: 3}, start)
			assert.Equal(t, want, status)
			assert.Contains(t, out, "cannot run "+script)
			assert.Len(t, lines(out), 1)
		}
	}
}

func TestKilledLauncherLeavesNoProcess(t *testing.T) {
	t.Parallel()
	l := startLauncher(t, 2, "sh", "-c", brood(t)+"echo $$; echo $PPID; wait")
	var pids []int
	for range 10 {
		pids = append(pids, atoi(t, l.line()))
	}
	require.NoError(t, unix.Kill(-l.cmd.Process.Pid, unix.SIGKILL))
	for _, pid := range pids {
		awaitState(t, pid, dead)
	}
}

func TestKilledLauncherLeavesNoFile(t *testing.T) {
	scratch := enterModule(t)
	l := startLauncher(t, 1, "./hello", "there")
	assert.Equal(t, "hello there", l.line())
	l.signal(unix.SIGKILL)
	assert.Empty(t, l.rest()) // ends when the guardian does
	assertEmptyDir(t, scratch)
}

func TestKilledReaperTakesTheRanks(t *testing.T) {
	t.Parallel()
	l := startLauncher(t, 1, "sh", "-c", "echo $$; echo $PPID; exec sleep 600")
	rank, reaper := atoi(t, l.line()), atoi(t, l.line())
	require.NoError(t, unix.Kill(reaper, unix.SIGKILL))
	awaitState(t, rank, dead)
	assert.Contains(t, l.rest(), "guardian process ended")
	assert.Equal(t, StatusFailed, l.status())
}
