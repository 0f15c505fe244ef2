package shm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/tagwire/tagwire/internal/sys/arena"
)

var errMalformedKey = errors.New("the key is malformed")

// An extent is the place of an exposed buffer in its owner's arena. A key is its
// four numbers as varints, which is short enough to travel in a ring's slot.
type extent struct {
	arena.Span
	length int64
}

func (e extent) appendKey(key []byte) []byte {
	for _, field := range [...]int64{e.Region, e.RegionLen, e.Offset, e.length} {
		key = binary.AppendUvarint(key, uint64(field))
	}
	return key
}

// parseKey returns an extent that has no negative field and lies within its
// region. Whether the region exists is for the caller to check.
func parseKey(key []byte) (extent, error) {
	var e extent
	for _, field := range [...]*int64{&e.Region, &e.RegionLen, &e.Offset, &e.length} {
		value, n := binary.Uvarint(key)
		if n <= 0 || value > math.MaxInt64 {
			return extent{}, errMalformedKey
		}
		*field, key = int64(value), key[n:]
	}
	if len(key) > 0 {
		return extent{}, errMalformedKey
	}
	if e.length > e.RegionLen-e.Offset {
		return extent{}, fmt.Errorf("%w: it puts %d bytes at %d in a region of %d",
			errMalformedKey, e.length, e.Offset, e.RegionLen)
	}
	return e, nil
}
