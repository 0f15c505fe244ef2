package launch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// What has been read from a terminal cannot be put back, and a pipe does not tell its
// writer that somebody is waiting to read. This file finds that out from /proc, which
// shows the system call in which each thread sleeps.

// maxPolled bounds the descriptors that are examined in one call of poll or select.
const maxPolled = 1024

// An inputPipe is the read end of the pipe that is rank 0's standard input.
type inputPipe struct {
	conn syscall.RawConn
	info fs.FileInfo
}

func newInputPipe(r *os.File) (p inputPipe, err error) {
	p.conn, err = r.SyscallConn()
	if err != nil {
		return p, err
	}
	p.info, err = r.Stat()
	if err != nil {
		return p, err
	}
	return p, unix.SetNonblock(int(r.Fd()), false) // only a rank may set that
}

// wanted reports whether a descendant of this process is waiting for input. If /proc cannot
// show that, it reports true, so that no rank misses its input.
func (p inputPipe) wanted() bool {
	var unread, flags int
	_ = p.conn.Control(func(fd uintptr) { // once it is closed, the answer does not matter
		unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		flags, _ = unix.FcntlInt(fd, unix.F_GETFL, 0)
	})
	switch {
	case unread > 0:
		return false
	case flags&unix.O_NONBLOCK != 0: // a non-blocking reader may never sleep in a system call
		return true
	}
	return !canSeeThreads() || p.awaitedBelow("self")
}

// canSeeThreads reports whether /proc has the files that are needed, and numbers system calls
// as this program does. Under an emulator it does not.
func canSeeThreads() bool {
	_, err1 := os.Stat("/proc/thread-self/children")
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	call, err2 := sleepingIn("/proc/thread-self") // the call that it shows is this read
	return err1 == nil && err2 == nil && call.number == unix.SYS_READ
}

// awaitedBelow reports whether a descendant of a process waits for the pipe. Those that
// exit meanwhile are passed over.
func (p inputPipe) awaitedBelow(pid string) bool {
	for _, thread := range threadsOf(pid) {
		children, _ := os.ReadFile(thread + "/children")
		for child := range strings.FieldsSeq(string(children)) {
			if slices.ContainsFunc(threadsOf(child), p.awaitedBy) || p.awaitedBelow(child) {
				return true
			}
		}
	}
	return false
}

// threadsOf returns the folders of a process's threads.
func threadsOf(pid string) []string {
	threads, _ := filepath.Glob("/proc/" + pid + "/task/*") // the pattern is well formed
	return threads
}

// awaitedBy reports whether a thread waits for the pipe, or belongs to another user and so might.
func (p inputPipe) awaitedBy(thread string) bool {
	call, err := sleepingIn(thread)
	if errors.Is(err, fs.ErrPermission) {
		return !isZombie(thread)
	}
	return err == nil && p.awaitedIn(thread, call)
}

// isZombie reports whether a thread has exited. Its files in /proc then belong to root.
func isZombie(thread string) bool {
	status, _ := os.ReadFile(thread + "/status")
	return !strings.Contains(string(status), "\nVmSize:")
}

// A systemCall is a call's number and its first two arguments.
type systemCall struct {
	number int
	args   [2]uint64
}

// sleepingIn returns the call that a thread is in. It fails if the thread is in none.
func sleepingIn(thread string) (call systemCall, err error) {
	text, err := os.ReadFile(thread + "/syscall")
	if err == nil {
		_, err = fmt.Sscan(string(text), &call.number, &call.args[0], &call.args[1])
	}
	return call, err
}

// awaitedIn reports whether a thread's call waits for the pipe.
func (p inputPipe) awaitedIn(thread string, call systemCall) bool {
	switch modernCall(call.number) {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_SPLICE, unix.SYS_TEE:
		return p.is(thread, call.args[0])
	case unix.SYS_PPOLL:
		const pollfdLen = 8
		fds := readMemory(thread, call.args[0], min(call.args[1], maxPolled)*pollfdLen)
		for ; len(fds) > 0; fds = fds[pollfdLen:] {
			if p.is(thread, uint64(binary.NativeEndian.Uint32(fds))) {
				return true
			}
		}
	case unix.SYS_PSELECT6:
		for i, set := range readMemory(thread, call.args[1], (min(call.args[0], maxPolled)+7)/8) {
			for ; set != 0; set &= set - 1 {
				if p.is(thread, uint64(8*i+bits.TrailingZeros8(set))) {
					return true
				}
			}
		}
	case unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2:
		watched, _ := os.ReadFile(fmt.Sprint(thread, "/fdinfo/", call.args[0]))
		for line := range strings.Lines(string(watched)) {
			var fd uint64
			if _, err := fmt.Sscanf(line, "tfd: %d", &fd); err == nil && p.is(thread, fd) {
				return true
			}
		}
	}
	return false
}

// modernCall maps the older calls that amd64 still has to those that every
// architecture has. Their first two arguments are the same.
func modernCall(number int) int {
	const poll, selectCall, epollWait = 7, 23, 232
	if runtime.GOARCH == "amd64" {
		switch number {
		case poll:
			return unix.SYS_PPOLL
		case selectCall:
			return unix.SYS_PSELECT6
		case epollWait:
			return unix.SYS_EPOLL_PWAIT
		}
	}
	return number
}

// is reports whether one of a thread's descriptors is the pipe.
func (p inputPipe) is(thread string, fd uint64) bool {
	info, err := os.Stat(fmt.Sprint(thread, "/fd/", fd))
	return err == nil && os.SameFile(info, p.info)
}

// readMemory returns n bytes of a thread's memory, or nil.
func readMemory(thread string, address, n uint64) []byte {
	memory, err := os.Open(thread + "/mem")
	if err != nil {
		return nil
	}
	defer memory.Close()
	b := make([]byte, n)
	if _, err := memory.ReadAt(b, int64(address)); err != nil {
		return nil
	}
	return b
}
