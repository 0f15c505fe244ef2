package customlane

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/tagwire/tagwire/tl"
)

// On the wire, a frame is its header's three words, its body's length and its body.
const (
	prefixSize = 3*8 + 4
	maxBody    = 32 << 10
)

var order = binary.LittleEndian

type frame struct {
	header tl.Header
	body   []byte
}

func encode(h tl.Header, body []byte) []byte {
	b := make([]byte, 0, prefixSize+len(body))
	for _, word := range []uint64{h.W0, h.W1, h.W2} {
		b = order.AppendUint64(b, word)
	}
	return append(order.AppendUint32(b, uint32(len(body))), body...)
}

// decode reads one frame. Its error is io.EOF if the peer has closed between frames.
func decode(r io.Reader) (frame, error) {
	var p [prefixSize]byte
	if _, err := io.ReadFull(r, p[:]); err != nil {
		return frame{}, err
	}
	length := order.Uint32(p[24:])
	if length > maxBody {
		return frame{}, fmt.Errorf("%w: a body of %d bytes, past the limit of %d", tl.ErrProtocol, length, maxBody)
	}
	f := frame{tl.Header{W0: order.Uint64(p[0:]), W1: order.Uint64(p[8:]), W2: order.Uint64(p[16:])}, make([]byte, length)}
	_, err := io.ReadFull(r, f.body)
	return f, err
}
