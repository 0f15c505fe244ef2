package tcp

import (
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/tl"
)

// minLoan is the shortest body whose copy costs more than the two frames that a loan adds.
const minLoan = 96 << 10

// maxPipes bounds the pipes of a process. The kernel rations their room among all of a
// user's programs, usually to 64 of this size.
const maxPipes = 4

var openPipes atomic.Int32

// A pipe carries references to the pages of a body on their way to the socket. A
// socket has one only while it is busy. The zero pipe is closed.
type pipe struct {
	isOpen  bool
	out, in int
	held    int // bytes
}

// open reports whether the pipe is open, with room for a body and leave to splice
// it to the socket fd.
func (p *pipe) open(fd int) bool {
	if p.isOpen {
		return true
	}
	var fds [2]int
	if unix.Pipe2(fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return false
	}
	openPipes.Add(1)
	*p = pipe{isOpen: true, out: fds[0], in: fds[1]}
	_, err := unix.FcntlInt(uintptr(p.in), unix.F_SETPIPE_SZ, tl.MaxBody)
	if _, errno := splice(p.out, fd, 1); err != nil || errno != unix.EAGAIN {
		p.close()
	}
	return p.isOpen
}

// available reports whether the pipe is open or may be opened. Workers that ask at the
// same moment may each go one over the bound.
func (p *pipe) available() bool { return p.isOpen || openPipes.Load() < maxPipes }

func (p *pipe) close() {
	if p.isOpen {
		_, _ = unix.Close(p.in), unix.Close(p.out)
		*p = pipe{}
		openPipes.Add(-1)
	}
}

// lend is Write, except that it hands the kernel the pages of b and no copy. If the
// system refuses that, it copies, and the socket lends no more.
func (s *socket) lend(a, b []byte) (int, error) {
	if s.lends = s.pipe.open(s.fd); !s.lends {
		return s.Write(a, b)
	}
	if n, err := s.write(a, nil, unix.MSG_MORE); n < len(a) {
		return n, err
	}
	n, errno := vmsplice(s.pipe.in, b)
	if s.lends = errno == 0; !s.lends {
		n, err := s.Write(b, nil)
		return len(a) + n, err
	}
	s.pipe.held = n
	s.drain()
	return len(a) + n, s.writeErr
}

// drain reports whether the socket took all that the pipe holds. A signal can cut a
// splice short, so only EAGAIN proves that an event will announce room.
func (s *socket) drain() bool {
	for s.pipe.held > 0 && s.writeErr == nil {
		n, errno := splice(s.pipe.out, s.fd, s.pipe.held)
		s.pipe.held -= n
		if s.wrote(s.pipe.held == 0, errno); errno != 0 {
			break
		}
	}
	return s.pipe.held == 0
}
