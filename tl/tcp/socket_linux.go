package tcp

import (
	"cmp"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A socket is a stream.Conn on a TCP socket. It signals through its descriptor,
// whose edges the kernel raises unasked: after a read that found nothing, and
// after a write that came up short.
type socket struct {
	fd       int
	full     bool  // the last write came up short, and no event has followed
	writeErr error // for Read to report when nothing is left
}

func (*socket) Start(func()) {}

func (s *socket) Read(a, b []byte) (int, error) {
	n, errno := recv(s.fd, a, b)
	switch {
	case errno == unix.EAGAIN:
		return 0, s.writeErr
	case errno != 0:
		return 0, os.NewSyscallError("recv", errno)
	case n == 0:
		// The kernel reports a reset once. If a write was told, reads see an end.
		return 0, cmp.Or(s.writeErr, io.EOF)
	}
	return n, nil
}

func (s *socket) Write(a, b []byte) (int, error) {
	n, errno := send(s.fd, a, b)
	switch errno {
	case 0, unix.EAGAIN:
		s.full = n < len(a)+len(b)
	case unix.EPIPE: // the peer had closed its side in good order
		s.writeErr = io.EOF
	default:
		s.writeErr = os.NewSyscallError("send", errno)
	}
	return n, s.writeErr
}

func (s *socket) Flushed() bool  { return true }
func (s *socket) Writable() bool { return !s.full }
func (s *socket) Arm() bool      { return s.writeErr == nil }
func (s *socket) Close() error   { return os.NewSyscallError("close", unix.Close(s.fd)) }
