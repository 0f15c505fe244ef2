package launch

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// onTerminal runs a shell script, with job control, on a new terminal. In it
// "$0" is the test binary. It returns the keyboard and the screen.
func onTerminal(t *testing.T, script string, env ...string) (*os.File, transcript) {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		testenv.Skip(t, "no pseudo-terminals: %v", err)
	}
	keyboard := os.NewFile(uintptr(master), "ptmx")
	screen := newTranscript(t, keyboard)
	require.NoError(t, unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	require.NoError(t, err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	defer tty.Close()

	shell := exec.CommandContext(t.Context(), "sh", "-mc", script, self)
	shell.Env = append(os.Environ(), env...)
	shell.Stdin, shell.Stdout, shell.Stderr = tty, tty, tty
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(t, shell.Start())
	t.Cleanup(func() { _ = shell.Wait() })
	return keyboard, screen
}

func TestRankZeroReadsTheTerminal(t *testing.T) {
	t.Parallel()
	keyboard, screen := onTerminal(t, `"$0" launcher 1 sh -c 'printf "name? "; read name; echo "hello $name"; wc -c'; echo "status $?"`)
	screen.until("name? ")
	fmt.Fprint(keyboard, "you\n")
	screen.until("hello you\r\n")
	fmt.Fprint(keyboard, "abc\n\x04")
	screen.until("4\r\nstatus 0")
}

func TestTypingAheadIsLeftForTheShell(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ rank, want string }{
		"no rank reads":         {`sleep 0.5`, "shell got one"},
		"rank 0 reads one line": {`read line; sleep 0.5`, "shell got two"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			keyboard, screen := onTerminal(t, `"$0" launcher 2 sh -c '`+c.rank+`'; read line; echo "shell got $line"`)
			fmt.Fprint(keyboard, "one\ntwo\n")
			screen.until(c.want)
		})
	}
}

// waitsForInput are the ways to wait for standard input other than by reading it.
var waitsForInput = map[string]func() (int, error){
	"poll": func() (int, error) { return unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, -1) },
	"select": func() (int, error) {
		var set unix.FdSet
		set.Set(0)
		return unix.Select(1, &set, nil, nil, nil)
	},
	"epoll": func() (int, error) {
		epoll, _ := unix.EpollCreate1(0)
		_ = unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, 0, &unix.EpollEvent{Events: unix.EPOLLIN})
		return unix.EpollWait(epoll, make([]unix.EpollEvent, 1), -1)
	},
	"non-blocking": func() (int, error) {
		_ = unix.SetNonblock(0, true)
		time.Sleep(time.Millisecond)
		return unix.IoctlGetInt(0, unix.TIOCINQ)
	},
}

func init() {
	roles["await-input"] = func(_ int, args []string) int {
		for ready := 0; ready <= 0; {
			ready, _ = waitsForInput[args[0]]()
		}
		var word string
		_, _ = fmt.Scan(&word)
		fmt.Println("rank got", word)
		return 0
	}
}

func TestRankZeroGetsInputHoweverItWaits(t *testing.T) {
	t.Parallel()
	for way := range waitsForInput {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			keyboard, screen := onTerminal(t, `"$0" launcher 1 sh -c '"$0" await-input `+way+`; echo done' "$0"`)
			fmt.Fprint(keyboard, "one\n")
			screen.until("rank got one\r\ndone")
		})
	}
}

func TestBackgroundJobLeavesTheTerminalAlone(t *testing.T) {
	t.Parallel()
	keyboard, screen := onTerminal(t, `"$0" launcher 1 sh -c 'echo up; read line; echo "rank got $line"' &
		read line; echo "shell got $line"; fg; echo "status $?"`)
	screen.until("up\r\n")
	fmt.Fprint(keyboard, "one\ntwo\n")
	screen.until("shell got one")
	screen.until("rank got two\r\nstatus 0")
}

func TestKeysThatSignal(t *testing.T) {
	t.Parallel()
	keyboard, screen := onTerminal(t, `trap : INT; "$0" launcher 1 "$0" listen; echo suspended; read line; fg; echo "status $?"`)
	rank := atoi(t, screen.line())
	fmt.Fprint(keyboard, "\x1a")
	screen.until("suspended")
	awaitState(t, rank, "T")
	fmt.Fprint(keyboard, "\n")
	awaitState(t, rank, "S")
	fmt.Fprint(keyboard, "\x03")
	screen.until("interrupt\r\n")
	fmt.Fprint(keyboard, "\x03")
	assert.Contains(t, screen.line(), "interrupted twice")
	screen.until("status 130")
}
