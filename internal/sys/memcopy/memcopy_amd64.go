package memcopy

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Bypasses says that [ToMemory] differs from the built-in copy.
const Bypasses = true

const cacheLine = 64

// ToMemory copies with stores that bypass the cache, which spares the fetching of each
// line that is overwritten. Whoever reads dst next has to go to memory for it.
func ToMemory(dst, src []byte) {
	dst, src = trim(dst, src, 2*cacheLine)
	if len(dst) > 0 {
		storeLines(dst, src)
	}
}

// quickStrings is set on processors whose string instruction beats a vector loop. It overwrites
// whole lines without fetching them. Older ones, which lack AVX-512, also have the flag.
var quickStrings = cpu.X86.HasERMS && cpu.X86.HasAVX512

// Fetch copies when src or dst lies in memory or in another core's cache.
func Fetch(dst, src []byte) {
	if !cpu.X86.HasAVX {
		copy(dst[:len(src):len(dst)], src)
		return
	}
	dst, src = trim(dst, src, 2*cacheLine)
	switch {
	case len(dst) == 0:
	// The string instruction can be many times slower between addresses that are aligned differently.
	case quickStrings && uintptr(unsafe.Pointer(&src[0]))%(cacheLine/2) == 0:
		moveString(dst, src)
	default:
		copyHalves(dst, src)
	}
}

// trim copies both ends of src and returns the rest, which starts on a cache line of dst
// and is a multiple of unit, a power of two.
func trim(dst, src []byte, unit int) (to, from []byte) {
	dst = dst[:len(src):len(dst)]
	start := min(int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst)))%cacheLine), len(dst))
	end := start + (len(dst)-start)&^(unit-1)
	copy(dst[:start], src)
	copy(dst[end:], src[end:])
	return dst[start:end], src[start:end]
}

// storeLines is copyHalves with non-temporal stores, and waits for them. dst starts on a cache line. It is not
// marked noescape, so that dst is never on a stack, which may move to another alignment.
func storeLines(dst, src []byte)

// moveString copies slices of one length with REP MOVSB.
//
//go:noescape
func moveString(dst, src []byte)

// copyHalves copies a line of each half in turn, because the processor prefetches only a fixed
// distance ahead of each stream of reads. Both slices are the same even number of cache lines,
// at least two.
//
//go:noescape
func copyHalves(dst, src []byte)

// Prefetch asks for the cache lines of b, which starts on one, and does not wait for them.
// It reads nothing, so others may be writing b.
//
//go:noescape
func Prefetch(b []byte)

// PrefetchToWrite is [Prefetch] for lines that are about to be written. It takes them out of other
// cores' caches, and unlike a store it does not hold up the next atomic operation.
//
//go:noescape
func PrefetchToWrite(b []byte)

// Pause idles for some tens of nanoseconds, and keeps the processor from running ahead meanwhile.
func Pause()
