package main

import (
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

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

// resetConnections resets this process's TCP connections, except those to one address.
func resetConnections(spared netip.Addr) {
	entries, _ := os.ReadDir("/proc/self/fd") // it is always there
	for _, entry := range entries {
		number, _ := strconv.Atoi(entry.Name())
		// The copy cannot be closed and reused between the check and the reset.
		fd, err := unix.FcntlInt(uintptr(number), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			continue
		}
		if peer := tcpPeer(fd); peer.IsValid() && peer != spared {
			disconnect(fd)
		}
		_ = unix.Close(fd) // it is only a copy
	}
}

// tcpPeer returns the zero address unless fd is a TCP connection.
func tcpPeer(fd int) netip.Addr {
	if protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL); protocol != unix.IPPROTO_TCP {
		return netip.Addr{}
	}
	switch peer, _ := unix.Getpeername(fd); peer := peer.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrFrom4(peer.Addr)
	case *unix.SockaddrInet6:
		return netip.AddrFrom16(peer.Addr).Unmap()
	}
	return netip.Addr{}
}

// disconnect connects a socket to AF_UNSPEC, upon which both ends get ECONNRESET.
func disconnect(fd int) {
	var nowhere unix.RawSockaddr
	_, _, _ = unix.Syscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere)) // it may have ended already
}

func resume(p *os.Process) { _ = p.Signal(syscall.SIGCONT) } // it may have exited

// quit makes a rank print its goroutines and exit, even if it is stopped.
func quit(p *os.Process) {
	_ = p.Signal(syscall.SIGQUIT) // it may have exited
	resume(p)
}
