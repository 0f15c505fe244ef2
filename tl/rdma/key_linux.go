package rdma

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/tl"
)

// A key tells the peer how to reach one exposed buffer.
type key struct {
	access          tl.Access
	epoch           uint32 // the owner's epoch when it made the key
	slot            uint32 // in the owner's table of exposures
	address, length uint64
	remote          [maxDevices]uint32 // the remote key on each device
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

// allows returns an error if a transfer must not use k. The owner's device would refuse it
// too, but that would break the data queue pairs.
func (k *key) allows(access tl.Access, offset, n int, epoch uint32) error {
	switch {
	case k.access != access:
		return errors.New("the key is for another kind of access")
	case !within(offset, n, k.length):
		return fmt.Errorf("%d bytes at %d are not within the %d exposed", n, offset, k.length)
	case access == tl.WriteAccess && k.epoch != epoch:
		// The owner may have evicted the key, and its device may have reused the remote keys.
		return errors.New("the key is older than the queue pairs")
	}
	return nil
}

// within reports whether the n bytes at offset lie within length bytes, and n is positive.
func within(offset, n int, length uint64) bool {
	return offset >= 0 && n > 0 && uint64(offset)+uint64(n) <= length
}
