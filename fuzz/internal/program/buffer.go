package program

import (
	"bytes"
	"math/rand/v2"
	"sync"

	"github.com/tagwire/tagwire/tl/mem"
)

// Memory is a kind of buffer.
type Memory uint8

// The kinds of buffer.
const (
	Heap Memory = iota
	Strided
	Shared // from mem.Alloc
)

func (m Memory) String() string { return [...]string{"heap", "strided", "shared"}[m] }

const (
	maxSize       = 4<<20 + 1<<10
	margin        = 64 // bytes on each side of a buffer
	block, stride = 200, 208
	poison        = 0xa5
)

var (
	randomBytes = sync.OnceValue(func() []byte {
		b := make([]byte, maxSize+1<<12)
		_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it cannot fail
		return b
	})
	poisoned = sync.OnceValue(func() []byte { return bytes.Repeat([]byte{poison}, 2*maxSize) })
)

// payload returns the bytes of the message with the given number.
func payload(number, size int) []byte { return randomBytes()[number%(1<<12):][:size] }

// A buffer has a margin of poison bytes on each side. It is filled with poison too while no
// operation owns it, so that stray writes show.
type buffer struct {
	mem.Buffer
	backing []byte
	shared  bool
}

func newBuffer(kind Memory, size int) (b buffer, err error) {
	blocks := 0
	if kind == Strided {
		blocks = size / block
	}
	span := size + blocks*(stride-block)
	b.shared = kind == Shared
	if !b.shared {
		b.backing = make([]byte, span+2*margin)
	} else {
		b.backing, err = mem.Alloc[byte](span + 2*margin)
	}
	if err != nil {
		return buffer{}, err
	}
	copy(b.backing, poisoned())
	room := b.backing[margin:][:span]
	b.Buffer = mem.Of(room)
	if blocks > 0 {
		b.Buffer = mem.Concat(mem.Strided(room, blocks, block, stride), mem.Of(room[blocks*stride:]))
	}
	return b, nil
}

func (b buffer) startsWith(want []byte) bool {
	got, contiguous := b.Bytes()
	if !contiguous {
		got = make([]byte, len(want))
		b.CopyOut(got, 0)
	}
	return bytes.HasPrefix(got, want)
}

// repoison poisons the first n bytes.
func (b buffer) repoison(n int) { b.CopyIn(poisoned()[:n], 0) }

func (b buffer) untouched() bool { return bytes.HasPrefix(poisoned(), b.backing) }

func (b buffer) free() error {
	if b.shared {
		return mem.Free(b.backing)
	}
	return nil
}
