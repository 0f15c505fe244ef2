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
	eventfd *os.File // a File, so that ring is safe during and after close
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
	b := &waker{epoll: os.NewFile(uintptr(epoll), "epoll"), epollFD: epoll, eventfd: os.NewFile(uintptr(eventfd), "eventfd")}
	if err := cmp.Or(err, b.add(eventfd, unix.EPOLLIN, fromWake)); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *waker) watch(link tl.Link) error {
	pollable, ok := link.(tl.Pollable)
	if !ok {
		return nil
	}
	fd, output := pollable.Descriptor()
	events := uint32(unix.EPOLLIN | unix.EPOLLRDHUP)
	if output {
		events |= unix.EPOLLOUT
	}
	return b.add(fd, events, fromLink)
}

func (b *waker) add(fd int, events uint32, source int32) error {
	return unix.EpollCtl(b.epollFD, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events | unix.EPOLLET, Fd: source})
}

func (b *waker) close() {
	b.eventfd.Close()
	b.epoll.Close()
}

// ring makes an edge with each write, so the counter is never read.
func (b *waker) ring() {
	_, _ = b.eventfd.Write(binary.NativeEndian.AppendUint64(nil, 1)) // fails only after close
}

// wait sleeps for up to limit, and reports whether Wake was called and whether
// the link's descriptor had an event.
func (b *waker) wait(limit time.Duration) (rung, event bool, err error) {
	raw, err := b.epoll.SyscallConn()
	if err != nil {
		return false, false, err
	}
	if err := b.epoll.SetReadDeadline(time.Now().Add(limit)); err != nil {
		return false, false, err
	}
	collect := func(uintptr) (done bool) {
		var events [2]unix.EpollEvent
		var n int
		n, err = unix.EpollWait(b.epollFD, events[:], 0)
		for _, e := range events[:max(n, 0)] {
			rung = rung || e.Fd == fromWake
			event = event || e.Fd == fromLink
		}
		return n != 0
	}
	if waitErr := raw.Read(collect); errors.Is(waitErr, os.ErrDeadlineExceeded) {
		collect(0) // the deadline may have passed before the first look
	} else if waitErr != nil {
		return false, false, waitErr
	}
	return rung, event, err
}
