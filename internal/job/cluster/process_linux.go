package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/sys/nofork"
)

// parentOf returns the parent of a process, or 0 if that cannot be read.
func parentOf(pid int) int {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The state and the parent follow the name, which is in brackets and may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

// commandLineOf returns the command line of a process, or "" if that cannot be read.
func commandLineOf(pid int) string {
	title, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(title)
}

// inOtherNetwork reports whether a process is known to be in another network namespace than this one.
// Unlike ns/net, the files in net can be examined for a process of another user.
func inOtherNetwork(pid int) bool {
	var own, other unix.Stat_t
	err := errors.Join(unix.Stat("/proc/self/net/dev", &own), unix.Stat(fmt.Sprintf("/proc/%d/net/dev", pid), &other))
	return err == nil && own.Ino != other.Ino
}

// typedAtTerminal reports whether this process looks like a command of an interactive shell that
// runs as the process pid: it has a terminal, and a process group other than the shell's.
func typedAtTerminal(pid int) bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	terminal.Close()
	group, err := unix.Getpgid(pid)
	return err != nil || group != unix.Getpgrp()
}

// nobodyListens reports whether a TCP address of this host is known to be unused. It binds
// the address, because launchers complain of a connection that does not speak their protocol.
func nobodyListens(hostport string) bool {
	l, err := net.Listen("tcp", hostport)
	if err != nil {
		return errors.Is(err, unix.EADDRNOTAVAIL)
	}
	l.Close()
	return true
}

// lockName locks a name in this network namespace until release is called or the process ends.
// It returns nil if the name cannot be locked.
func lockName(name string) (release func() error) {
	l, err := net.Listen("unix", "@"+name)
	if err != nil {
		return nil
	}
	nofork.Mark(l)
	return l.Close
}

// isLocked reports whether a process is known to hold a name by [lockName].
func isLocked(name string) bool {
	l, err := net.Listen("unix", "@"+name)
	if err == nil {
		l.Close()
	}
	return errors.Is(err, unix.EADDRINUSE)
}
