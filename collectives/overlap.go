package collectives

import (
	"unsafe"

	"github.com/tagwire/tagwire/internal/device/devbuf"
	"github.com/tagwire/tagwire/tl/mem"
)

// distance returns how many bytes after a's start b starts. The addresses are
// only compared. Both slices have escaped to the heap, where nothing moves.
func distance(a, b []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(b))) - uintptr(unsafe.Pointer(unsafe.SliceData(a))))
}

// addressOf returns where a buffer starts, if it is one run and not empty. Like
// distance it is for comparing. Devices share the process's address space.
func addressOf(buf mem.Buffer) (uint64, bool) {
	if bytes, ok := buf.Bytes(); ok {
		return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(bytes)))), len(bytes) > 0
	}
	return devbuf.Span(buf).Address(), devbuf.Span(buf).Len() > 0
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
