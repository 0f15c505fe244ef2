package lanetest

import (
	"bytes"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A region is a buffer, and the memory that it is a view of.
type region struct {
	kind    memoryKind
	buf     mem.Buffer
	backing []byte
}

// A memoryKind makes regions of one kind. The buffer leaves out the first and
// last guard bytes of the memory, where a copy that overruns will show.
type memoryKind struct {
	name    string
	memory  func(f *fixture, n int) []byte
	strided bool
}

const (
	guard = 64
	// Strided buffers take the first half of every 2*strideBlock bytes.
	strideBlock = 1 << 10
)

var memoryKinds = []memoryKind{
	{name: "heap", memory: (*fixture).heapMemory},
	{name: "strided", memory: (*fixture).heapMemory, strided: true},
	{name: "mem.Alloc", memory: (*fixture).sharedMemory},
}

func (*fixture) heapMemory(n int) []byte { return make([]byte, n) }

func (f *fixture) sharedMemory(n int) []byte {
	b, err := mem.Alloc[byte](n)
	f.must("mem.Alloc", err)
	f.cleanup(func() {
		if err := mem.Free(b); err != nil {
			f.t.Errorf("mem.Free: %v", err)
		}
	})
	return b
}

// region returns size bytes, a multiple of strideBlock. The seed chooses what
// they hold.
func (f *fixture) region(kind memoryKind, size, seed int) region {
	span := size
	if kind.strided {
		span *= 2
	}
	r := kind.view(kind.memory(f, guard+span+guard), size)
	r.fill(seed)
	return r
}

// fill writes a pattern whose period is not a power of two, since lanes cut transfers at those.
func (r region) fill(seed int) {
	for rest := r.backing; len(rest) > 0; {
		rest = rest[copy(rest, body(seed, tl.MaxBody-1)):]
	}
}

func (r region) wiped() bool { return bytes.Count(r.backing, []byte{0}) == len(r.backing) }

func (k memoryKind) view(backing []byte, size int) region {
	if k.strided {
		return region{k, mem.Strided(backing[guard:], size/strideBlock, strideBlock, 2*strideBlock), backing}
	}
	return region{k, mem.Of(backing[guard:][:size]), backing}
}

// after returns what r's memory should hold once n bytes at offset have been
// copied into it from src.
func (r region) after(src region, offset, n int) []byte {
	want := r.kind.view(bytes.Clone(r.backing), r.buf.Len())
	moved := make([]byte, n)
	src.buf.CopyOut(moved, offset)
	want.buf.CopyIn(moved, offset)
	return want.backing
}
