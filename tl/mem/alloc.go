package mem

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/tagwire/tagwire/internal/sys/arena"
)

// Alloc returns n zeroed elements, aligned to a page, that stay allocated until
// they are given to [Free]. The type T must be free of pointers.
//
// On Linux the memory lies outside the Go heap, where this user's peers on this machine
// can map it, so that a large message between two such buffers is copied only once.
// Elsewhere it is ordinary memory. Each call takes whole pages and a few system
// calls: allocate large buffers, and keep them.
func Alloc[T any](n int) ([]T, error) {
	d := descriptorOf((*T)(nil))
	switch {
	case d.err != nil:
		return nil, d.err
	case n < 0:
		return nil, fmt.Errorf("mem: cannot allocate %d elements of %v: the count is negative", n, d.elem)
	case n == 0:
		return nil, nil
	case d.elemSize == 0:
		return make([]T, n), nil
	case n > math.MaxInt/d.elemSize:
		return nil, fmt.Errorf("mem: cannot allocate %d elements of %v: the size overflows an int", n, d.elem)
	}
	b, err := arena.Alloc(n * d.elemSize)
	if err != nil {
		return nil, fmt.Errorf("mem: cannot allocate %d elements of %v: %w", n, d.elem, err)
	}
	// b is aligned for any type and exactly n elements long, and T has no
	// pointers for the collector to miss.
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n), nil
}

// Free releases the whole allocation that starts where s starts. It returns an
// error if [Alloc] made no such allocation, it has been freed, or it is exposed as a region. Freeing nil,
// which is what Alloc returns for no elements, does nothing.
//
// No operation may be using the memory, and a later use crashes the program.
func Free[T any](s []T) error {
	d := descriptorOf((*T)(nil))
	switch {
	case s == nil:
		return nil
	case d.err != nil:
		return d.err
	case d.elemSize == 0:
		return nil
	}
	b, _ := Of(s[:cap(s)]).Bytes()
	if err := arena.Free(b); err != nil {
		return fmt.Errorf("mem: cannot free %d elements of %v: %w", len(s), d.elem, err)
	}
	return nil
}
