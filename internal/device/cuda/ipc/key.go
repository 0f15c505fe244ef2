package ipc

import (
	"encoding/binary"
	"fmt"
	"math"
)

// version is the first byte of every key and note.
const version = 1

// A token is a random name, too long to guess.
type token [16]byte

// A key names exposed memory twice: by a token for a reader in the same process, and
// by its place in an export for one in another.
//
//	version  1
//	token   16
//	export   8  zero if the memory is not exported
//	offset   8  from the start of the export's allocation
//	length   8
type key struct {
	token          token
	export         exportID
	offset, length int
}

const keyLen = 1 + 16 + 3*8

func (k key) append(b []byte) []byte {
	b = append(append(b, version), k.token[:]...)
	b = binary.LittleEndian.AppendUint64(b, uint64(k.export))
	b = binary.LittleEndian.AppendUint64(b, uint64(k.offset))
	return binary.LittleEndian.AppendUint64(b, uint64(k.length))
}

func parseKey(b []byte) (key, error) {
	if len(b) > 0 && b[0] != version {
		return key{}, fmt.Errorf("cuda: the peer's key has version %d, and this program reads version %d", b[0], version)
	}
	if len(b) != keyLen {
		return key{}, fmt.Errorf("cuda: the peer's key has %d bytes, not %d", len(b), keyLen)
	}
	offset, length := binary.LittleEndian.Uint64(b[25:]), binary.LittleEndian.Uint64(b[33:])
	if offset > math.MaxInt || length > math.MaxInt-offset {
		return key{}, fmt.Errorf("cuda: the peer's key is for %d bytes at %d, which no allocation has", length, offset)
	}
	return key{token(b[1:]), exportID(binary.LittleEndian.Uint64(b[17:])), int(offset), int(length)}, nil
}
