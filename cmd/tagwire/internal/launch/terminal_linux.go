package launch

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// relayInput returns the file that rank 0 should read in place of stdin, and a
// function that releases it.
//
// That is stdin itself, unless it is the controlling terminal: a rank is never
// in the foreground process group, so reading would stop it with SIGTTIN. Then
// the launcher reads for it, and rank 0 gets a pipe. The launcher reads only
// while rank 0 waits for input, so what no rank asks for is left for the shell.
func relayInput(stdin *os.File) (*os.File, func(), error) {
	if stdin == nil || !isControllingTerminal(stdin) {
		return stdin, func() {}, nil
	}
	// Opened afresh, the terminal can be non-blocking without the shell's being so.
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return nil, nil, err
	}
	conn, err := tty.SyscallConn()
	if err != nil {
		tty.Close()
		return nil, nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		tty.Close()
		return nil, nil, err
	}
	release := func() {
		tty.Close()
		w.Close()
		r.Close()
	}
	pipe, err := newInputPipe(r)
	if err != nil {
		release()
		return nil, nil, err
	}
	stopped := make(chan struct{})
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = io.Copy(w, terminalReader{conn, pipe, stopped}) // to rank 0, any error is the end of input
		w.Close()
	})
	return r, func() {
		close(stopped)
		release()
		copying.Wait()
	}, nil
}

func isControllingTerminal(f *os.File) (is bool) {
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { // a closed file is no terminal
			_, err := foregroundGroup(fd)
			is = err == nil
		})
	}
	return is
}

func foregroundGroup(tty uintptr) (int, error) {
	group, err := unix.IoctlGetUint32(int(tty), unix.TIOCGPGRP)
	return int(group), err
}

// A terminalReader reads a non-blocking terminal, but only when the job wants input
// and this process is in the foreground, so that a job in the background keeps running.
type terminalReader struct {
	tty     syscall.RawConn
	pipe    inputPipe
	stopped <-chan struct{}
}

// No event says that a rank has begun to read, or that the job has moved to the foreground. So
// while input is pending, a terminalReader polls, with pauses that grow from minPause to
// maxPause.
const minPause, maxPause = time.Millisecond, 250 * time.Millisecond

var errNotNow = errors.New("the input is not for this job now")

func (r terminalReader) Read(p []byte) (int, error) {
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		var n int
		var err error
		closed := r.tty.Read(func(fd uintptr) bool {
			n, err = r.tryRead(fd, p)
			return !errors.Is(err, unix.EAGAIN)
		})
		switch {
		case closed != nil:
			return 0, closed
		case errors.Is(err, errNotNow), errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
		select {
		case <-time.After(pause):
		case <-r.stopped:
			return 0, os.ErrClosed
		}
	}
}

func (r terminalReader) tryRead(tty uintptr, p []byte) (int, error) {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(tty), Events: unix.POLLIN}}, 0)
	switch {
	case err != nil:
		return 0, err
	case ready == 0:
		return 0, unix.EAGAIN
	case inBackground(tty) || !r.pipe.wanted():
		return 0, errNotNow
	}
	return unix.Read(int(tty), p)
}

func inBackground(tty uintptr) bool {
	group, err := foregroundGroup(tty)
	return err == nil && group != unix.Getpgrp()
}
