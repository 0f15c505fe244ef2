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
	lends    bool
	pipe     pipe // what it holds goes ahead of any write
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
	return s.write(a, b, 0)
}

func (s *socket) write(a, b []byte, flags uintptr) (int, error) {
	if !s.Flushed() {
		return 0, s.writeErr
	}
	n, errno := send(s.fd, a, b, flags)
	s.wrote(n == len(a)+len(b), errno)
	return n, s.writeErr
}

// wrote notes the outcome of a write.
func (s *socket) wrote(all bool, errno unix.Errno) {
	switch errno {
	case 0, unix.EAGAIN:
		s.full = !all
	case unix.EPIPE: // the peer had closed its side in good order
		s.writeErr = io.EOF
	default:
		s.writeErr = os.NewSyscallError("send", errno)
	}
}

func (s *socket) Flushed() bool  { return s.drain() }
func (s *socket) Writable() bool { return !s.full }

func (s *socket) Arm() bool {
	if s.pipe.held == 0 {
		s.pipe.close()
	}
	return s.writeErr == nil
}

func (s *socket) Close() error {
	s.pipe.close()
	return os.NewSyscallError("close", unix.Close(s.fd))
}
