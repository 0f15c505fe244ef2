package stream

import (
	"encoding/binary"

	"github.com/tagwire/tagwire/tl"
)

// prefixSize is the length of what precedes a body: its length and the header.
const prefixSize = 4 + 3*8

func putPrefix(b []byte, h tl.Header, bodyLen int) {
	prefix := (*[prefixSize]byte)(b)
	binary.LittleEndian.PutUint32(prefix[:], uint32(bodyLen))
	binary.LittleEndian.PutUint64(prefix[4:], h.W0)
	binary.LittleEndian.PutUint64(prefix[12:], h.W1)
	binary.LittleEndian.PutUint64(prefix[20:], h.W2)
}

// parseLength returns the body length that a prefix claims.
func parseLength(prefix []byte) uint32 {
	return binary.LittleEndian.Uint32(prefix)
}

func parseHeader(prefix []byte) tl.Header {
	return tl.Header{
		W0: binary.LittleEndian.Uint64(prefix[4:]),
		W1: binary.LittleEndian.Uint64(prefix[12:]),
		W2: binary.LittleEndian.Uint64(prefix[20:]),
	}
}
