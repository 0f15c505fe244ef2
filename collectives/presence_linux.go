package collectives

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/sys/nofork"
)

// A presence is an abstract Unix datagram socket that a rank holds for as long as its
// worker is open. The kernel removes it when the process ends, and no firewall comes
// between it and the other ranks of its network namespace. No method blocks. A nil
// presence finds no socket and gets no warning.
type presence struct {
	fd      int
	warning []byte
}

// presenceOf returns the name of the socket of the rank with a worker's address, and the
// datagram that warns that rank. Only ranks of the job know the address, which holds a secret.
func presenceOf(address []byte) (name *unix.SockaddrUnix, warning []byte) {
	sum := sha256.Sum256(append([]byte("tagwire-presence"), address...))
	return &unix.SockaddrUnix{Name: fmt.Sprintf("@tagwire-rank-%x", sum[:16])}, sum[16:]
}

func datagramSocket() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

// newPresence returns nil where a sandbox allows no such socket.
func newPresence(address []byte) *presence {
	fd, err := datagramSocket()
	if err != nil {
		return nil
	}
	name, warning := presenceOf(address)
	err = unix.Bind(fd, name)
	if err != nil {
		_ = unix.Close(fd)
		return nil
	}
	nofork.MarkDescriptor(uintptr(fd))
	return &presence{fd, warning}
}

// find returns nil if a rank's socket is there, and ECONNREFUSED if it is not.
func (p *presence) find(address []byte) error {
	if p == nil {
		return os.ErrClosed
	}
	fd, err := datagramSocket()
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	name, _ := presenceOf(address)
	return unix.Connect(fd, name)
}

// warn leaves a warning with a rank, if it is there.
func (p *presence) warn(address []byte) {
	if p == nil {
		return
	}
	// Unread datagrams count against their sender's buffer, so each has a socket of its own.
	fd, err := datagramSocket()
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	name, warning := presenceOf(address)
	_ = unix.Sendto(fd, warning, 0, name)
}

// warned reports whether a warning has come since the last call.
func (p *presence) warned() bool {
	if p == nil {
		return false
	}
	const maxReads = 1024 // any local process can send, and may never stop
	var datagram [sha256.Size]byte
	for range maxReads {
		n, err := unix.Read(p.fd, datagram[:])
		if err != nil {
			return false
		}
		if bytes.Equal(datagram[:n], p.warning) {
			return true
		}
	}
	return false
}

func (p *presence) close() {
	if p != nil {
		_ = unix.Close(p.fd)
	}
}
