package shm

import (
	"fmt"
	"net"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A socket is the descriptor of a link's connection. The bytes on it mean only
// "poll now". Go's poller does not watch it, or each would wake a thread.
//
// The calls on the path of a wake-up are made raw, because they never block and
// must not allocate. The kernel keeps none of the pointers that it is given.
type socket int

// detach returns a socket for conn's connection that outlives conn.
func detach(conn *net.UnixConn) (socket, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	var fd int
	if closed := raw.Control(func(old uintptr) { fd, err = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) }); closed != nil {
		return -1, closed
	}
	if err != nil {
		return -1, fmt.Errorf("duplicating a socket: %w", explainLimit(err))
	}
	return socket(fd), nil
}

const sendFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL

// ring wakes the peer. A failure needs no handling: a socket that is full has
// signalled already, and one that is broken reports its end to drain.
func (s socket) ring() {
	var bell byte
	_, _, _ = unix.RawSyscall6(unix.SYS_SENDTO, uintptr(s), uintptr(unsafe.Pointer(&bell)), 1, sendFlags, 0, 0)
}

// pass sends a copy of fd to the peer, on a doorbell.
func (s socket) pass(fd int) error {
	return unix.Sendmsg(int(s), []byte{0}, unix.UnixRights(fd), nil, sendFlags)
}

// drain reads all that had arrived when it was called, and reports whether the
// connection has ended. Passed descriptors go to file.
//
// It may leave what arrives later, since that makes a new event. So a peer that
// never stops writing costs one socket buffer's worth of work a call.
func (s socket) drain(file *passedFile) (ended bool) {
	// One read for the doorbell and one to find the socket empty is the rule.
	for range 2 {
		if n, ended := s.receive(file); n == 0 {
			return ended
		}
	}
	queued, err := unix.IoctlGetInt(int(s), unix.SIOCINQ)
	if err != nil {
		return true
	}
	// The read after the last queued byte is the one that would find the end.
	for queued >= 0 {
		n, ended := s.receive(file)
		if n == 0 {
			return ended
		}
		queued -= n
	}
	return false
}

// receive makes one read and returns the number of bytes that it discarded.
func (s socket) receive(file *passedFile) (n int, ended bool) {
	var (
		data    [512]byte
		control [controlSize]byte
	)
	vector := unix.Iovec{Base: &data[0]}
	vector.SetLen(len(data))
	message := unix.Msghdr{Iov: &vector, Iovlen: 1, Control: &control[0]}
	message.SetControllen(len(control))

	got, _, errno := unix.RawSyscall(unix.SYS_RECVMSG, uintptr(s), uintptr(unsafe.Pointer(&message)),
		unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	if errno != 0 {
		// A peer that closes with doorbells unread ends with ECONNRESET.
		return 0, errno != unix.EAGAIN
	}
	if message.Controllen != 0 || message.Flags&unix.MSG_CTRUNC != 0 {
		// The copy is aligned for parsing, and lets control stay on the stack.
		file.accept(slices.Clone(control[:message.Controllen]), int(message.Flags))
	}
	return int(got), got == 0
}

// awaitEnd waits for up to limit, and reports whether the peer has closed its
// side or exited.
func (s socket) awaitEnd(limit time.Duration) bool {
	fds := []unix.PollFd{{Fd: int32(s)}} // a hang-up is reported unasked
	timeout := unix.NsecToTimespec(int64(limit))
	_, err := unix.Ppoll(fds, &timeout, nil)
	return err == nil && fds[0].Revents&unix.POLLHUP != 0
}

func (s socket) close() {
	// A child between fork and exec holds a copy of the descriptor, which would
	// put off the end. This fails only if the connection has ended already.
	_ = unix.Shutdown(int(s), unix.SHUT_RDWR)
	closeDescriptor(int(s))
}
