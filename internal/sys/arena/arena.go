package arena

import (
	"errors"
	"fmt"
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
	mapping []byte      // pages, and one more for the mark; nil if it cannot be shared
	offset  int64       // in the file
	retired atomic.Bool // its range of the file must not be used again
	pins    atomic.Int32
}

var arena struct {
	sync.Mutex
	store store

	// regions holds the live allocations by address. It is replaced under the lock, and read
	// without.
	regions atomic.Pointer[rangeTree[*region]]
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
	arena.regions.Store(arena.regions.Load().insert(address(r.pages), uint64(len(r.pages)), r))
	return r.pages[:n:n], nil
}

// Free releases the allocation that starts where b starts. It accepts nil.
func Free(b []byte) error {
	if b == nil {
		return nil
	}
	// Remove the region from the tree first, because other memory may take its address once it is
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

// removeRegion takes the allocation that starts where b starts out of the tree.
func removeRegion(b []byte) (*region, error) {
	arena.Lock()
	defer arena.Unlock()
	r, offset := find(b)
	switch {
	case r == nil:
		return nil, errNotAllocated
	case cap(b) == 0:
		// An empty slice cut from the end of an allocation keeps the address of its start.
		return nil, errors.New("the slice has no capacity, so it is not the start of an allocation")
	case offset != 0:
		return nil, fmt.Errorf("the slice starts %d bytes into its allocation; free the slice that Alloc returned", offset)
	case r.pins.Load() > 0:
		return nil, errors.New("peers can still reach it; close its region first")
	}
	arena.regions.Store(arena.regions.Load().remove(address(r.pages)))
	return r, nil
}

// Locate returns the place of b in the arena's file, for a peer to use. It reports false unless b
// has bytes and all of them lie in one live allocation that can be shared. It
// neither locks nor allocates.
func Locate(b []byte) (Span, bool) {
	r, offset := find(b)
	if !shareable || r == nil || len(b) == 0 {
		return Span{}, false
	}
	r.setMark()
	return Span{Region: r.offset, RegionLen: int64(len(r.mapping)), Offset: int64(offset)}, true
}

// Retire keeps the place in the file of the allocation that holds b, if there is one, from being
// used again after it is freed. Call it if a peer was given a [Span] of b and has not confirmed
// that it has finished with it. It neither locks nor allocates.
func Retire(b []byte) {
	if r, _ := find(b); r != nil {
		r.retired.Store(true)
	}
}

// Pin makes Free refuse the allocation that holds b, if there is one, until unpin is first called.
func Pin(b []byte) (unpin func()) {
	r, _ := find(b)
	if r == nil || len(b) == 0 {
		return func() {}
	}
	r.pins.Add(1)
	return sync.OnceFunc(func() { r.pins.Add(-1) })
}

// find returns the region that holds all of b, or nil, and b's offset in it.
func find(b []byte) (r *region, offset int) {
	node := arena.regions.Load().floor(address(b))
	if node == nil {
		return nil, 0
	}
	at := address(b) - node.start
	if at >= node.length || uint64(len(b)) > node.length-at {
		return nil, 0
	}
	return node.value, int(at)
}

// address is for comparing only: its result never becomes a pointer again.
func address(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }
