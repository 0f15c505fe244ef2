package shm

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"

	"golang.org/x/sys/unix"
)

// A link is set up by one message each way. The dialer's offer brings the
// segment's file with it, and the acceptor's answer follows. Each is
//
//	version   1 byte
//	length    1 byte
//	reason    that many bytes of text: why the sender cannot go on, if it cannot
//
// The version covers these messages, the layout of the segment and its rings,
// and keys. The form above is the same in all versions.
const version = 1

// offer is the dialer's half of the exchange.
func offer(conn *net.UnixConn) (*link, error) {
	file, err := createSegmentFile()
	if err != nil {
		return nil, refuse(conn, err)
	}
	defer closeDescriptor(file)
	l, err := newLink(conn, file, true)
	if err != nil {
		return nil, refuse(conn, err)
	}
	err = writeMessage(conn, "", unix.UnixRights(file))
	if err == nil {
		err = readMessage(conn, nil)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// answer is the acceptor's half of the exchange.
func answer(conn *net.UnixConn) (*link, error) {
	var file passedFile
	defer file.close()
	if err := readMessage(conn, &file); err != nil {
		return nil, refuse(conn, err)
	}
	fd, err := file.descriptor()
	if err != nil {
		return nil, refuse(conn, err)
	}
	l, err := newLink(conn, fd, false)
	if err != nil {
		return nil, refuse(conn, err)
	}
	if err := writeMessage(conn, "", nil); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// refuse tells the peer about err, and returns it.
func refuse(conn *net.UnixConn, err error) error {
	_ = writeMessage(conn, err.Error(), nil) // a peer that cannot be told sees the connection end
	return err
}

func writeMessage(conn *net.UnixConn, reason string, rights []byte) error {
	reason = reason[:min(len(reason), math.MaxUint8)]
	message := append([]byte{version, byte(len(reason))}, reason...)
	// The socket is empty and the message is short, so it goes whole or not at all.
	if _, _, err := conn.WriteMsgUnix(message, rights, nil); err != nil {
		return fmt.Errorf("setting up shared memory with the peer: %w", explainLimit(err))
	}
	return nil
}

// readMessage reads the peer's message and no more, since doorbells may follow
// it. If file is nil, the kernel discards any descriptors that come with it.
func readMessage(conn *net.UnixConn, file *passedFile) error {
	var head [2]byte
	var control []byte
	if file != nil {
		control = make([]byte, controlSize)
	}
	n, controlLen, flags, _, err := conn.ReadMsgUnix(head[:], control)
	if err == nil {
		if file != nil {
			file.accept(control[:controlLen], flags)
		}
		_, err = io.ReadFull(conn, head[n:])
	}
	reason := make([]byte, head[1])
	if err == nil {
		_, err = io.ReadFull(conn, reason)
	}
	switch {
	case err != nil:
		return fmt.Errorf("waiting for the peer to set up shared memory: %w", err)
	case head[0] != version:
		return fmt.Errorf("the two sides have different versions of the shm lane, %d here and %d in the peer", version, head[0])
	case len(reason) > 0:
		return fmt.Errorf("the peer could not set up shared memory: %q", reason)
	}
	return nil
}
