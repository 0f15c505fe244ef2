package launch

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// One rank's death makes its peers fail within a millisecond, and the user
// needs to hear of the first. This file works out which that was.

// anyChild is wait4's wildcard.
const anyChild = -1

// A deathQueue remembers the order in which processes ended, however late it
// is asked. wait4 does not: it prefers the child that was started first. An
// epoll set of pidfds does, as it lists them in the order they became ready.
//
// Where the kernel has no pidfds, the queue just stays empty.
type deathQueue struct {
	epoll  int
	pidfds map[int]int // by pid
}

func newDeathQueue() deathQueue {
	epoll, _ := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return deathQueue{epoll: epoll, pidfds: make(map[int]int)}
}

func (q deathQueue) watch(pid int) {
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		q.pidfds[pid] = fd
		_ = unix.EpollCtl(q.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(pid)})
	}
}

func (q deathQueue) forget(pid int) {
	if fd, ok := q.pidfds[pid]; ok {
		_ = unix.Close(fd)
		delete(q.pidfds, pid)
	}
}

// reapFirst reaps the child that ended first. The pid is 0 if none has ended.
func (q deathQueue) reapFirst() (pid int, ws syscall.WaitStatus, err error) {
	for {
		// Look before asking the queue: if that came first and was empty, several
		// children could end before wait4 took its pick.
		var info unix.Siginfo
		err = unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
		if err != nil || info.Signo == 0 {
			return 0, 0, err
		}
		// This finds nothing if a debugger has the first claim on the child.
		if pid, _ = syscall.Wait4(q.next(), &ws, syscall.WNOHANG, nil); pid > 0 {
			q.forget(pid)
			return pid, ws, nil
		}
	}
}

// next removes and returns the pid that ended first, or anyChild.
func (q deathQueue) next() int {
	var events [1]unix.EpollEvent
	if n, _ := unix.EpollWait(q.epoll, events[:], 0); n == 1 {
		return int(events[0].Fd)
	}
	return anyChild
}

// inquestTime bounds the wait for ranks that are on their way out.
const inquestTime = 500 * time.Millisecond

// inquest returns the job's first failure and the exits that overlapped with
// it, the likeliest cause first.
//
// The order of ending is not quite the order of dying. A process closes its
// sockets on the way out, and the peer that this wakes can take its core, fail
// and be gone before it. Among ranks that were dying at the same time, the
// manner of death is the better evidence.
func (f *family) inquest(first exit) []exit {
	dying := make(map[int]bool)
	for pid := range f.ranks {
		if isExiting(pid) {
			dying[pid] = true
		}
	}
	overlapping := []exit{first}
	var later []exit
	for deadline := time.Now().Add(inquestTime); len(dying) > 0 && time.Now().Before(deadline); {
		pid, ws, _ := f.deaths.reapFirst()
		if pid == 0 {
			time.Sleep(time.Millisecond)
		} else if e, isRank := f.bury(pid, ws); dying[pid] {
			overlapping = append(overlapping, e)
			delete(dying, pid)
		} else if isRank {
			later = append(later, e)
		}
	}
	slices.SortStableFunc(overlapping, func(a, b exit) int { return cmp.Compare(suspicion(b), suspicion(a)) })
	return append(overlapping, later...)
}

// suspicion grades how unlike a mere reaction to a lost peer an exit is.
func suspicion(e exit) int {
	switch {
	case e.Code == 1, e.Code == 2, e.Signal == unix.SIGABRT, e.Signal == unix.SIGPIPE:
		return 0 // log.Fatal, a panic, abort, or a write to the peer
	case e.Signal == 0:
		return 1
	}
	return 2
}

// isExiting reports whether the kernel has begun to take a process down.
func isExiting(pid int) bool {
	const flagsField, pfExiting = 6, 0x4 // counted from the end of the command's name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= flagsField {
		return false
	}
	flags, _ := strconv.ParseUint(string(fields[flagsField]), 10, 64)
	return flags&pfExiting != 0
}
