package rdma

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/tl"
)

// A key tells the peer how to reach one exposed buffer.
type key struct {
	access          tl.Access
	epoch           uint32 // of the owner's paths when it was made
	slot            uint32 // in the owner's table of exposures
	address, length uint64
	remote          [maxDevices]uint32 // the window or registration on each path's device
}

const keySize = 1 + 4 + 4 + 8 + 8 + 4*maxDevices

var errBadKey = errors.New("the key is not one of this lane's")

func (k *key) appendTo(b []byte) []byte {
	b = le.AppendUint32(le.AppendUint32(append(b, byte(k.access)), k.epoch), k.slot)
	b = le.AppendUint64(le.AppendUint64(b, k.address), k.length)
	for _, remote := range k.remote {
		b = le.AppendUint32(b, remote)
	}
	return b
}

func parseKey(b []byte) (key, error) {
	if len(b) != keySize {
		return key{}, errBadKey
	}
	k := key{
		access: tl.Access(b[0]), epoch: le.Uint32(b[1:]), slot: le.Uint32(b[5:]),
		address: le.Uint64(b[9:]), length: le.Uint64(b[17:]),
	}
	for i := range k.remote {
		k.remote[i] = le.Uint32(b[25+4*i:])
	}
	return k, nil
}

// allows says why a transfer is not to be tried with k. The owner's device would
// refuse it too, but at the price of the paths.
func (k *key) allows(access tl.Access, offset, n int, epoch uint32) error {
	switch {
	case k.access != access:
		return errors.New("the key is for another kind of access")
	case !within(offset, n, k.length):
		return fmt.Errorf("%d bytes at %d are not within the %d exposed", n, offset, k.length)
	case access == tl.WriteAccess && k.epoch != epoch:
		// Its owner may have evicted it, and a device uses its numbers again.
		return errors.New("the key is older than the paths")
	}
	return nil
}

// within reports whether a range has bytes, and lies in the first length.
func within(offset, n int, length uint64) bool {
	return offset >= 0 && n > 0 && uint64(offset)+uint64(n) <= length
}
