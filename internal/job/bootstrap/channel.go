package bootstrap

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/tagwire/tagwire/internal/net/handshake"
)

// purpose is the Purpose in the hellos on both ends of a bootstrap connection.
const purpose = "bootstrap"

// hello returns the hello of a rank, root, relay or monitor. It always asks for TLS, because
// the ranks' payloads hold their secrets.
func hello(id uint64) handshake.Hello {
	return handshake.Hello{ID: id, Features: handshake.Encrypt, Purpose: purpose}
}

// After the handshake, a connection carries only messages, inside TLS:
//
//	1  kind of message
//	4  length of the message, little-endian, at most 65536
//	n  the message
const (
	headerLen  = 5
	maxMessage = 64 << 10
)

// A channel carries messages between a rank and the root, a parent or the monitor.
// Any goroutine may send, and one at a time may receive.
type channel struct {
	conn    net.Conn // as the handshake returned it
	sending sync.Mutex
}

// send sends a message of at most maxMessage bytes.
func (c *channel) send(k kind, message []byte) error {
	header := binary.LittleEndian.AppendUint32([]byte{byte(k)}, uint32(len(message)))
	c.sending.Lock()
	defer c.sending.Unlock()
	_, err := c.conn.Write(append(header, message...))
	return err
}

// receive returns the next message, in memory of its own.
func (c *channel) receive() (kind, []byte, error) {
	var header [headerLen]byte
	if _, err := io.ReadFull(c.conn, header[:]); err != nil {
		return 0, nil, err
	}
	n := binary.LittleEndian.Uint32(header[1:])
	if n > maxMessage {
		return 0, nil, fmt.Errorf("a message claims %d bytes, and the limit is %d", n, maxMessage)
	}
	message := make([]byte, n)
	if _, err := io.ReadFull(c.conn, message); err != nil {
		return 0, nil, err
	}
	return kind(header[0]), message, nil
}
