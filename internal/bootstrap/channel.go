package bootstrap

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/tagwire/tagwire/internal/handshake"
)

// After the handshake the rank, and then the root, sends an opening:
//
//	 1  version, 1
//	32  random nonce
//
// Each direction has its own AES-256-GCM key: HKDF-SHA256 of the ticket's key,
// with both openings (the rank's first) as the salt and the sender's label as
// the info. All that follows is records:
//
//	 1  version, 1
//	 1  kind of message
//	 4  length of the message, little-endian, at most 65536
//	 n  the message, encrypted
//	16  tag, which also covers the first six bytes
//
// A record's GCM nonce is the number of records before it in its direction, as
// 12 little-endian bytes.
const (
	channelVersion = 1
	openingLen     = 1 + 32
	headerLen      = 6
	maxMessage     = 64 << 10

	rankLabel = "tagwire bootstrap rank"
	rootLabel = "tagwire bootstrap root"
)

var errTampered = errors.New("a message was altered on its way")

// A channel carries sealed messages between a rank and the root. Any goroutine
// may send, and one at a time may receive.
type channel struct {
	conn io.ReadWriter
	in   direction

	mu  sync.Mutex // held across the write, to keep records in the order of their nonces
	out direction
}

type direction struct {
	aead    cipher.AEAD
	records uint64
}

// openToRoot opens the rank's end of a channel.
func openToRoot(conn io.ReadWriter, key handshake.Key) (*channel, error) {
	ours := newOpening()
	if _, err := conn.Write(ours); err != nil {
		return nil, err
	}
	theirs, err := readOpening(conn)
	if err != nil {
		return nil, err
	}
	return newChannel(conn, key, slices.Concat(ours, theirs), rankLabel, rootLabel)
}

// openToRank opens the root's end of a channel.
func openToRank(conn io.ReadWriter, key handshake.Key) (*channel, error) {
	theirs, err := readOpening(conn)
	if err != nil {
		return nil, err
	}
	ours := newOpening()
	if _, err := conn.Write(ours); err != nil {
		return nil, err
	}
	return newChannel(conn, key, slices.Concat(theirs, ours), rootLabel, rankLabel)
}

func newOpening() []byte {
	b := make([]byte, openingLen)
	b[0] = channelVersion
	rand.Read(b[1:])
	return b
}

func readOpening(r io.Reader) ([]byte, error) {
	b := make([]byte, openingLen)
	if _, err := io.ReadFull(r, b); err != nil {
		return nil, err
	}
	if b[0] != channelVersion {
		return nil, &handshake.VersionError{Ours: channelVersion, Theirs: int(b[0])}
	}
	return b, nil
}

func newChannel(conn io.ReadWriter, key handshake.Key, salt []byte, ourLabel, theirLabel string) (*channel, error) {
	out, err := newAEAD(key, salt, ourLabel)
	if err != nil {
		return nil, err
	}
	in, err := newAEAD(key, salt, theirLabel)
	if err != nil {
		return nil, err
	}
	return &channel{conn: conn, in: direction{aead: in}, out: direction{aead: out}}, nil
}

func newAEAD(key handshake.Key, salt []byte, label string) (cipher.AEAD, error) {
	derived, err := hkdf.Key(sha256.New, key[:], salt, label, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

func (d *direction) nextNonce() []byte {
	nonce := make([]byte, d.aead.NonceSize())
	binary.LittleEndian.PutUint64(nonce, d.records)
	d.records++
	return nonce
}

// send sends a message of at most maxMessage bytes.
func (c *channel) send(k kind, message []byte) error {
	header := binary.LittleEndian.AppendUint32([]byte{channelVersion, byte(k)}, uint32(len(message)))
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.conn.Write(c.out.aead.Seal(slices.Clone(header), c.out.nextNonce(), message, header))
	return err
}

// receive returns the next message, in memory of its own.
func (c *channel) receive() (kind, []byte, error) {
	var header [headerLen]byte
	if _, err := io.ReadFull(c.conn, header[:]); err != nil {
		return 0, nil, err
	}
	n := binary.LittleEndian.Uint32(header[2:])
	if n > maxMessage {
		return 0, nil, fmt.Errorf("a message claims %d bytes, and the limit is %d", n, maxMessage)
	}
	sealed := make([]byte, int(n)+c.in.aead.Overhead())
	if _, err := io.ReadFull(c.conn, sealed); err != nil {
		return 0, nil, err
	}
	message, err := c.in.aead.Open(sealed[:0], c.in.nextNonce(), sealed, header[:])
	if err != nil {
		return 0, nil, errTampered
	}
	return kind(header[1]), message, nil
}
