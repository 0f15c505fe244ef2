package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/sys/race"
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
func send(fd int, a, b []byte) (int, unix.Errno) {
	race.Sync()
	return transfer(unix.SYS_SENDTO, unix.SYS_SENDMSG, fd, a, b, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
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
