package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/race"
)

// The system calls here are raw: the scheduler is not told of them, and cannot
// preempt them. That is sound because none of them waits for the peer, and
// because a stream link passes no more than one body and the small frames around
// it. Pointers become integers only in the argument list of the call, which
// keeps their memory alive and in place.

// recv fills a, which is not empty, and then b.
func recv(fd int, a, b []byte) (int, unix.Errno) {
	n, errno := transfer(unix.SYS_RECVFROM, unix.SYS_RECVMSG, fd, a, b, unix.MSG_DONTWAIT)
	race.Sync()
	return n, errno
}

// send writes a, which is not empty, and then b.
func send(fd int, a, b []byte, flags uintptr) (int, unix.Errno) {
	race.Sync()
	return transfer(unix.SYS_SENDTO, unix.SYS_SENDMSG, fd, a, b, flags|unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
}

// vmsplice gives a pipe references to the pages of b, as many as it has room for.
// The kernel keeps those pages, whatever becomes of b. The count is zero after an error.
func vmsplice(pipe int, b []byte) (int, unix.Errno) {
	iov := unix.Iovec{Base: &b[0]}
	iov.SetLen(len(b))
	n, _, errno := unix.RawSyscall6(unix.SYS_VMSPLICE, uintptr(pipe), uintptr(unsafe.Pointer(&iov)), 1, unix.SPLICE_F_NONBLOCK, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// splice moves up to n bytes from a pipe to a socket that does not block.
func splice(pipe, fd, n int) (int, unix.Errno) {
	race.Sync()
	for {
		moved, _, errno := unix.RawSyscall6(unix.SYS_SPLICE, uintptr(pipe), 0, uintptr(fd), 0, uintptr(n), unix.SPLICE_F_NONBLOCK)
		if errno == 0 {
			return int(moved), 0
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// transfer makes the plain system call if b is empty, since it is the cheaper,
// and otherwise the vectored one. The count is zero after an error.
func transfer(plain, vectored uintptr, fd int, a, b []byte, flags uintptr) (int, unix.Errno) {
	for {
		var n uintptr
		var errno unix.Errno
		if len(b) == 0 {
			n, _, errno = unix.RawSyscall6(plain, uintptr(fd), uintptr(unsafe.Pointer(&a[0])), uintptr(len(a)), flags, 0, 0)
		} else {
			iov := [2]unix.Iovec{{Base: &a[0]}, {Base: &b[0]}}
			iov[0].SetLen(len(a))
			iov[1].SetLen(len(b))
			msg := unix.Msghdr{Iov: &iov[0], Iovlen: 2}
			n, _, errno = unix.RawSyscall(vectored, uintptr(fd), uintptr(unsafe.Pointer(&msg)), flags)
		}
		if errno == 0 {
			return int(n), 0
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}
