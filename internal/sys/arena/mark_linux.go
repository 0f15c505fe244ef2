package arena

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Any access to a hole in a memory file allocates pages, even a read. A peer that is still
// copying when an allocation is freed therefore brings its pages back. The owner cannot know
// when that peer has finished, so the peer releases them itself.
//
// The peer detects the free from a mark: a word in an extra page after the allocation. The
// owner sets the mark before it tells a peer of the allocation, and clears it before it
// punches the hole. If the mark is still set after a copy, the owner has yet to punch the
// hole.

// mark returns the mark, which is at the start of the last page of a region's mapping.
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
