package shm

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A folderListener yields the connections of an abstract socket, and those
// made through a folder.
type folderListener struct {
	net.Listener
	folder   *folder
	changes  *os.File // inotify
	arrivals chan arrival
	closed   chan struct{}
	closing  sync.Once
	running  sync.WaitGroup
}

type arrival struct {
	conn net.Conn
	err  error
}

// watchFolder takes abstract over if it succeeds.
func watchFolder(abstract net.Listener, f *folder) (*folderListener, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err == nil {
		_, err = unix.InotifyAddWatch(fd, f.path("."), unix.IN_ATTRIB)
		if err != nil {
			closeDescriptor(fd)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("watching it (see the limits in /proc/sys/fs/inotify): %w", err)
	}
	l := &folderListener{
		Listener: abstract, folder: f, changes: os.NewFile(uintptr(fd), "inotify"),
		arrivals: make(chan arrival), closed: make(chan struct{}),
	}
	f.accept() // nobody knows this lane yet, so this only clears up
	l.running.Go(l.relay)
	l.running.Go(l.watch)
	return l, nil
}

func (l *folderListener) relay() {
	for open := true; open; {
		open = l.passOn(l.Listener.Accept())
	}
}

// watch looks at the whole folder after any change, so lost events do not matter.
func (l *folderListener) watch() {
	events := make([]byte, 4096)
	for {
		if _, err := l.changes.Read(events); err != nil {
			return
		}
		for _, conn := range l.folder.accept() {
			l.passOn(conn, nil)
		}
	}
}

// passOn passes a result to Accept, and reports whether the listener is still open.
func (l *folderListener) passOn(conn net.Conn, err error) bool {
	select {
	case l.arrivals <- arrival{conn, err}:
		return true
	case <-l.closed:
		if conn != nil {
			conn.Close()
		}
		return false
	}
}

func (l *folderListener) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return a.conn, a.err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *folderListener) Close() error {
	err := net.ErrClosed
	l.closing.Do(func() {
		close(l.closed)
		err = errors.Join(l.Listener.Close(), l.changes.Close(), l.folder.leave())
		l.running.Wait()
	})
	return err
}
