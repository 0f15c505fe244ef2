package rma

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// A Key names a region, and gives the right to open it.
type Key struct {
	Owner    uint64 // the ID of its worker
	Number   uint64 // among that worker's regions, from 1
	Secret   uint64
	Len      int
	Writable bool
}

// The binary form of a key is its version, its fields in order, and a CRC-32 of those.
const (
	keyVersion = 1
	KeyLen     = 1 + 4*8 + 1 + 4

	// MaxNumber is the highest number of a region: the room beside the kind in a frame's first word.
	MaxNumber = 1<<56 - 1
)

var le = binary.LittleEndian

// Marshal returns the binary form.
func (k Key) Marshal() []byte {
	b := append(make([]byte, 0, KeyLen), keyVersion)
	for _, field := range [...]uint64{k.Owner, k.Number, k.Secret, uint64(k.Len)} {
		b = le.AppendUint64(b, field)
	}
	var writable byte
	if k.Writable {
		writable = 1
	}
	b = append(b, writable)
	return le.AppendUint32(b, crc32.ChecksumIEEE(b))
}

// ParseKey is the reverse of Marshal.
func ParseKey(b []byte) (Key, error) {
	switch {
	case len(b) != KeyLen:
		return Key{}, fmt.Errorf("it has %d bytes, and a key has %d", len(b), KeyLen)
	case le.Uint32(b[KeyLen-4:]) != crc32.ChecksumIEEE(b[:KeyLen-4]):
		return Key{}, errors.New("its checksum is wrong, so it was damaged on the way")
	case b[0] != keyVersion:
		return Key{}, fmt.Errorf("its format is version %d, and this program reads version %d", b[0], keyVersion)
	}
	length, writable := le.Uint64(b[25:]), b[33]
	k := Key{Owner: le.Uint64(b[1:]), Number: le.Uint64(b[9:]), Secret: le.Uint64(b[17:]), Len: int(length), Writable: writable == 1}
	if k.Owner == 0 || k.Number == 0 || k.Number > MaxNumber || length > math.MaxInt || writable > 1 {
		return Key{}, errors.New("one of its fields is out of range")
	}
	return k, nil
}
