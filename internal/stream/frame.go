package stream

import (
	"encoding/binary"

	"github.com/tagwire/tagwire/tl"
)

// prefixSize is the length of what precedes a body: its length and the header.
const prefixSize = 4 + 3*8

func appendPrefix(b []byte, h tl.Header, bodyLen int) []byte {
	b = binary.LittleEndian.AppendUint32(b, uint32(bodyLen))
	b = binary.LittleEndian.AppendUint64(b, h.W0)
	b = binary.LittleEndian.AppendUint64(b, h.W1)
	return binary.LittleEndian.AppendUint64(b, h.W2)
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
