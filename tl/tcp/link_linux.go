package tcp

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/link/stream"
	"github.com/tagwire/tagwire/internal/net/secure"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/tl"
)

const pollsKernel = true

// A socketLink is a stream link that is also [tl.Pollable].
type socketLink struct {
	*stream.Link
	socket   *socket
	loopback bool
}

func newLink(conn net.Conn, pool *stream.Pool) (tl.Link, error) {
	tcp, ok := tcpnet.Socket(conn)
	if !ok {
		return relayedLink(conn, pool), nil
	}
	defer conn.Close()
	fd, err := duplicate(tcp)
	if err != nil {
		return nil, fmt.Errorf("taking over the socket: %w", err)
	}
	s := &socket{fd: fd}
	var bytes stream.Conn = s
	if session, ok := conn.(*secure.Stream); ok {
		bytes = stream.WithTLS(session, s, pool)
	}
	return &socketLink{Link: stream.NewLink(bytes, pool), socket: s, loopback: tcpnet.OverLoopback(tcp)}, nil
}

func (l *socketLink) Descriptor() (fd int, output bool) { return l.socket.fd, true }

// Signalled notes that the event may have been the one that announces room,
// which will not come again.
func (l *socketLink) Signalled() { l.socket.full = false }

// duplicate returns a descriptor for conn's socket that Go's poller does not
// watch. Until conn is closed, the poller wakes a thread for every packet.
func duplicate(conn *net.TCPConn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var fd int
	var dupErr error
	err = raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	var limit unix.Rlimit
	if errors.Is(dupErr, unix.EMFILE) && unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		return 0, fmt.Errorf("%w: this process may have %d descriptors; raise the limit with ulimit -n", dupErr, limit.Cur)
	}
	return fd, cmp.Or(err, dupErr)
}
