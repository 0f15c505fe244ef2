package arena

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A Span says where a slice lies in the arena's file.
type Span struct {
	// Region and RegionLen are the offset and length in the file of the whole
	// allocation, with the page for its mark. Both are multiples of the page size.
	Region, RegionLen int64
	// Offset is that of the slice within the allocation.
	Offset int64
}

// A region is one live allocation.
type region struct {
	pages   []byte
	mapping []byte // pages, and one more for the mark; nil if it cannot be shared
	offset  int64  // in the file
}

var arena struct {
	sync.Mutex
	store store

	// regions is sorted by address, and nil when empty. It is replaced under the lock and never
	// changed in place, so readers need no lock.
	regions atomic.Pointer[[]region]
}

var errNotAllocated = errors.New("the memory did not come from Alloc, or was freed before")

// Alloc returns n zeroed bytes that start on a page. For no bytes it returns nil.
func Alloc(n int) ([]byte, error) {
	if n == 0 {
		return nil, nil
	}
	if n < 0 {
		return nil, fmt.Errorf("a size of %d bytes is negative", n)
	}
	arena.Lock()
	defer arena.Unlock()
	r, err := arena.store.allocate(n)
	if err != nil {
		return nil, err
	}
	old := regions()
	i := above(old, address(r.pages))
	publish(slices.Concat(old[:i], []region{r}, old[i:]))
	return r.pages[:n:n], nil
}

// Free releases the allocation that starts where b starts. It accepts nil.
func Free(b []byte) error {
	if b == nil {
		return nil
	}
	// Remove the region from the list first, because other memory may take its address once it is
	// unmapped.
	r, err := removeRegion(b)
	if err != nil {
		return err
	}
	notifyWatchers(r.pages)
	arena.Lock()
	defer arena.Unlock()
	return arena.store.free(r)
}

// removeRegion takes the allocation that starts where b starts out of the list.
func removeRegion(b []byte) (region, error) {
	arena.Lock()
	defer arena.Unlock()
	old := regions()
	i, offset, ok := find(old, b)
	switch {
	case !ok:
		return region{}, errNotAllocated
	case cap(b) == 0:
		// An empty slice cut from the end of an allocation keeps the address of its start.
		return region{}, errors.New("the slice has no capacity, so it is not the start of an allocation")
	case offset != 0:
		return region{}, fmt.Errorf("the slice starts %d bytes into its allocation; free the slice that Alloc returned", offset)
	}
	publish(slices.Concat(old[:i], old[i+1:]))
	return old[i], nil
}

// Locate returns the place of b in the arena's file, for a peer to use. It reports false unless b
// has bytes and all of them lie in one live allocation that can be shared. It
// neither locks nor allocates.
func Locate(b []byte) (Span, bool) {
	all := regions()
	if !shareable || len(all) == 0 || len(b) == 0 {
		return Span{}, false
	}
	i, offset, ok := find(all, b)
	if !ok {
		return Span{}, false
	}
	all[i].setMark()
	return Span{Region: all[i].offset, RegionLen: int64(len(all[i].mapping)), Offset: int64(offset)}, true
}

// find returns the index of the region that holds all of b, and b's offset in it.
func find(all []region, b []byte) (i, offset int, ok bool) {
	i = above(all, address(b)) - 1
	if i < 0 {
		return 0, 0, false
	}
	size, at := uintptr(len(all[i].pages)), address(b)-address(all[i].pages)
	return i, int(at), at < size && uintptr(len(b)) <= size-at
}

// above returns the index of the first region that starts after addr.
func above(all []region, addr uintptr) int {
	low, high := 0, len(all)
	for low < high {
		if mid := (low + high) / 2; address(all[mid].pages) <= addr {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

func regions() []region {
	if all := arena.regions.Load(); all != nil {
		return *all
	}
	return nil
}

func publish(all []region) {
	if len(all) == 0 {
		arena.regions.Store(nil)
		return
	}
	arena.regions.Store(&all)
}

// address is for comparing only: its result never becomes a pointer again.
func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }
