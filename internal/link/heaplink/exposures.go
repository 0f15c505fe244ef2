package heaplink

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// keySize is that of a key: an entry's index, then its generation.
const keySize = 4 + 8

var errRevoked = errors.New("the key names no exposed buffer")

// An exposure is an entry in a link's table. The peer holds its lock for the
// whole of a copy, so once the owner has taken the lock and emptied the entry,
// the buffer is never touched again.
type exposure struct {
	sync.Mutex
	generation uint64    // counts uses of the entry, so that old keys fail
	access     tl.Access // zero while the entry is free
	buf        mem.Buffer
}

// exposures is the table of buffers that a link has opened to its peer. It has
// no lock of its own: only the owner changes it, and the peer only calls lock.
type exposures struct {
	entries atomic.Pointer[[]*exposure] // only ever appended to
	free    []uint32
	closed  bool
}

func (t *exposures) all() []*exposure {
	if entries := t.entries.Load(); entries != nil {
		return *entries
	}
	return nil
}

// add exposes buf and appends its key to key.
func (t *exposures) add(key []byte, buf mem.Buffer, access tl.Access) []byte {
	if len(t.free) == 0 {
		entries := append(t.all(), new(exposure))
		t.entries.Store(&entries)
		t.free = append(t.free, uint32(len(entries)-1))
	}
	index := t.free[len(t.free)-1]
	t.free = t.free[:len(t.free)-1]

	e := t.all()[index]
	e.Lock()
	defer e.Unlock()
	e.generation++
	e.access, e.buf = access, buf
	key = binary.LittleEndian.AppendUint32(key, index)
	return binary.LittleEndian.AppendUint64(key, e.generation)
}

// lock returns the exposure that key names, locked.
func (t *exposures) lock(key []byte) (*exposure, error) {
	if len(key) != keySize {
		return nil, fmt.Errorf("the key is %d bytes long, not %d", len(key), keySize)
	}
	entries, index := t.all(), binary.LittleEndian.Uint32(key)
	if uint64(index) >= uint64(len(entries)) {
		return nil, errRevoked
	}
	e := entries[index]
	e.Lock()
	if e.access == 0 || e.generation != binary.LittleEndian.Uint64(key[4:]) {
		e.Unlock()
		return nil, errRevoked
	}
	return e, nil
}

// remove revokes key, if it is still good, waiting for any copy that uses it.
func (t *exposures) remove(key []byte) {
	e, err := t.lock(key)
	if err != nil {
		return
	}
	e.access, e.buf = 0, mem.Buffer{}
	e.Unlock()
	t.free = append(t.free, binary.LittleEndian.Uint32(key))
}

// close revokes every key.
func (t *exposures) close() {
	t.closed = true
	for _, e := range t.all() {
		e.Lock()
		e.access, e.buf = 0, mem.Buffer{}
		e.Unlock()
	}
}
