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
// the launcher reads for it, and rank 0 gets a pipe.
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
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = io.Copy(w, foregroundReader{conn}) // to rank 0, any error is the end of input
		w.Close()
	})
	return r, func() {
		tty.Close()
		w.Close()
		r.Close()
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

// foregroundReader reads a non-blocking terminal, but only while this process
// is in the foreground, so that a job in the background keeps running.
type foregroundReader struct{ tty syscall.RawConn }

var errBackground = errors.New("in the background")

func (r foregroundReader) Read(p []byte) (int, error) {
	for {
		var n int
		var err error
		closed := r.tty.Read(func(fd uintptr) bool {
			if group, gone := foregroundGroup(fd); gone == nil && group != unix.Getpgrp() {
				err = errBackground
			} else {
				n, err = unix.Read(int(fd), p)
			}
			return !errors.Is(err, unix.EAGAIN)
		})
		switch {
		case closed != nil:
			return 0, closed
		case errors.Is(err, errBackground), errors.Is(err, unix.EINTR):
			time.Sleep(50 * time.Millisecond) // nothing announces a move to the foreground
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}
