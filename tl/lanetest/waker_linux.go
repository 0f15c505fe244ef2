package lanetest

import (
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/tl"
)

// A waker is what an end sleeps on: an edge-triggered epoll set that holds the
// link's descriptor, if it has one, and an eventfd for Wake.
type waker struct {
	epoll   *os.File
	epollFD int
	eventfd *os.File // a File, so that wake is safe during and after close
}

// What an epoll event came from.
const (
	fromWake = iota
	fromLink
)

func newWaker() (*waker, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	eventfd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, errors.Join(err, unix.Close(epoll))
	}
	err = unix.SetNonblock(epoll, true) // so that the File joins Go's poller
	w := &waker{epoll: os.NewFile(uintptr(epoll), "epoll"), epollFD: epoll, eventfd: os.NewFile(uintptr(eventfd), "eventfd")}
	if err := cmp.Or(err, w.add(eventfd, unix.EPOLLIN, fromWake)); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *waker) watch(link tl.Link) error {
	pollable, ok := link.(tl.Pollable)
	if !ok {
		return nil
	}
	fd, output := pollable.Descriptor()
	events := uint32(unix.EPOLLIN | unix.EPOLLRDHUP)
	if output {
		events |= unix.EPOLLOUT
	}
	return w.add(fd, events, fromLink)
}

func (w *waker) add(fd int, events uint32, source int32) error {
	return unix.EpollCtl(w.epollFD, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events | unix.EPOLLET, Fd: source})
}

func (w *waker) close() {
	w.eventfd.Close()
	w.epoll.Close()
}

// wake writes to the eventfd. Each write makes an edge, so the counter is never read.
func (w *waker) wake() {
	_, _ = w.eventfd.Write(binary.NativeEndian.AppendUint64(nil, 1)) // fails only after close
}

// wait sleeps for up to limit, and reports whether Wake was called and whether
// the link's descriptor had an event.
func (w *waker) wait(limit time.Duration) (woken, event bool, err error) {
	raw, err := w.epoll.SyscallConn()
	if err != nil {
		return false, false, err
	}
	if err := w.epoll.SetReadDeadline(time.Now().Add(limit)); err != nil {
		return false, false, err
	}
	collect := func(uintptr) (done bool) {
		var events [2]unix.EpollEvent
		var n int
		n, err = unix.EpollWait(w.epollFD, events[:], 0)
		for _, e := range events[:max(n, 0)] {
			woken = woken || e.Fd == fromWake
			event = event || e.Fd == fromLink
		}
		return n != 0
	}
	if waitErr := raw.Read(collect); errors.Is(waitErr, os.ErrDeadlineExceeded) {
		collect(0) // the deadline may have passed before the first look
	} else if waitErr != nil {
		return false, false, waitErr
	}
	return woken, event, err
}
