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

// When one rank dies, its peers fail within a millisecond. This file works out which rank was
// first, so that the user hears of that one.

// anyChild is wait4's wildcard.
const anyChild = -1

// An exitQueue reports the order in which processes ended, however late it is asked. wait4
// cannot, since it prefers the child that was started first. An epoll set of pidfds can, since
// it lists them in the order in which they became ready.
//
// Where the kernel has no pidfds, the queue stays empty.
type exitQueue struct {
	epoll  int
	pidfds map[int]int // by pid
}

func newExitQueue() exitQueue {
	epoll, _ := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return exitQueue{epoll: epoll, pidfds: make(map[int]int)}
}

func (q exitQueue) watch(pid int) {
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		q.pidfds[pid] = fd
		_ = unix.EpollCtl(q.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(pid)})
	}
}

func (q exitQueue) forget(pid int) {
	if fd, ok := q.pidfds[pid]; ok {
		_ = unix.Close(fd)
		delete(q.pidfds, pid)
	}
}

// reapFirst reaps the child that ended first. The pid is 0 if none has ended.
func (q exitQueue) reapFirst() (pid int, ws syscall.WaitStatus, err error) {
	for {
		// Check that a child has ended before reading the queue. In the other order the queue
		// could be empty, several children could then end, and wait4 would pick any of them.
		var info unix.Siginfo
		err = unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
		if err != nil || info.Signo == 0 {
			return 0, 0, err
		}
		// This finds nothing if a debugger has the first claim on the child.
		pid, _ = syscall.Wait4(q.next(), &ws, syscall.WNOHANG, nil)
		if pid > 0 {
			q.forget(pid)
			return pid, ws, nil
		}
	}
}

// next removes and returns the pid that ended first, or anyChild.
func (q exitQueue) next() int {
	var events [1]unix.EpollEvent
	if n, _ := unix.EpollWait(q.epoll, events[:], 0); n == 1 {
		return int(events[0].Fd)
	}
	return anyChild
}

// exitingTimeout bounds the wait for ranks that have begun to exit.
const exitingTimeout = 500 * time.Millisecond

// orderFirstFailures returns the job's first failure and the exits that overlapped with it,
// the likeliest cause first.
//
// The first process to end need not be the first that failed. An exiting process closes its
// sockets, and the peer that this wakes can take its core, fail and end before it. So ranks
// that were exiting at the same time are ordered by how they ended.
func (f *childSet) orderFirstFailures(first exit) []exit {
	exiting := make(map[int]bool)
	for pid := range f.ranks {
		if isExiting(pid) {
			exiting[pid] = true
		}
	}
	overlapping := []exit{first}
	var later []exit
	for deadline := time.Now().Add(exitingTimeout); len(exiting) > 0 && time.Now().Before(deadline); {
		pid, ws, _ := f.exitOrder.reapFirst()
		if pid == 0 {
			time.Sleep(time.Millisecond)
		} else if e, isRank := f.remove(pid, ws); exiting[pid] {
			overlapping = append(overlapping, e)
			delete(exiting, pid)
		} else if isRank {
			later = append(later, e)
		}
	}
	slices.SortStableFunc(overlapping, func(a, b exit) int { return cmp.Compare(causeScore(b), causeScore(a)) })
	return append(overlapping, later...)
}

// causeScore is higher the less an exit looks like a reaction to a lost peer.
func causeScore(e exit) int {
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
