package collectives

import (
	"unsafe"

	"github.com/tagwire/tagwire/tl/mem"
)

// distance returns how many bytes after a's start b starts. The addresses are
// only compared. Both slices have escaped to the heap, where nothing moves.
func distance(a, b []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(b))) - uintptr(unsafe.Pointer(unsafe.SliceData(a))))
}

// overlap reports whether two contiguous buffers share a byte.
func overlap(a, b mem.Buffer) bool {
	x, _ := a.Bytes()
	y, _ := b.Bytes()
	return overlapping(x, y)
}

func overlapping(x, y []byte) bool {
	d := distance(x, y)
	return len(x) > 0 && len(y) > 0 && d < len(x) && -d < len(y)
}
