package arena

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Touching a hole in a memory file fills it, even to read. So a peer that is still
// copying when an allocation is freed brings pages back, and the owner cannot know when
// it has finished. The peer therefore releases them itself.
//
// It learns of the free from a mark, in a page that follows the allocation's own. The
// owner sets the mark before it tells a peer of the allocation, and clears it before it
// punches the hole. If a peer finds the mark set after a copy, the hole is yet to come.

// mark returns the mark of a whole region's mapping, which is a multiple of pages long.
func mark(mapping []byte) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&mapping[len(mapping)-os.Getpagesize()]))
}

// setMark writes only once, so that the mark stays in the peers' caches.
func (r *region) setMark() {
	if m := mark(r.mapping); m.Load() == 0 {
		m.Store(1)
	}
}

// ReleaseIfFreed returns the pages of another process's allocation to the system, if
// that process has freed it. Call it after each access, with the mapping of the whole
// region that a [Span] names.
func ReleaseIfFreed(mapping []byte) {
	if mark(mapping).Load() == 0 {
		_ = unix.Madvise(mapping, unix.MADV_REMOVE) // at worst the pages stay until the file closes
	}
}
