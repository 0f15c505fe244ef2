package rma

import (
	"errors"
	"fmt"
	"unsafe"
)

// These are the errors of the same names in package endpoint.
var (
	ErrOutOfRange = errors.New("out of range")
	ErrReadOnly   = errors.New("the region is read-only")
)

// Bounds says which accesses a region allows. The caller checks them to give its user an
// error, and the owner checks them again because it does not trust the caller.
type Bounds struct {
	Len      int
	Writable bool
	// Misalignment is the region's address modulo 8.
	Misalignment int
}

// BoundsOf returns the bounds of a region in this process.
func BoundsOf(data []byte, writable bool) Bounds {
	return Bounds{len(data), writable, int(uintptr(unsafe.Pointer(unsafe.SliceData(data))) % 8)}
}

// Fits reports whether the n bytes at offset lie within the region.
func (b *Bounds) Fits(offset, n int) bool { return offset >= 0 && n >= 0 && n <= b.Len-offset }

// Allows reports whether [Bounds.Check] returns nil.
func (b *Bounds) Allows(offset, n int, u Update) bool {
	return b.Fits(offset, n) && (b.Writable || u.Op() == Load) && (b.Misalignment|offset|n)&(u.Size()-1) == 0 && u.valid()
}

// Check says what is wrong with an update of the n bytes at offset.
func (b *Bounds) Check(offset, n int, u Update) error {
	switch size := u.Size(); {
	case b.Allows(offset, n, u):
		return nil
	case !u.valid():
		return fmt.Errorf("the operator %v is not defined for %v", u.Op(), u.Type())
	case !b.Fits(offset, n):
		return fmt.Errorf("%w: the region has %d bytes", ErrOutOfRange, b.Len)
	case !b.Writable && u.Op() != Load:
		return ErrReadOnly
	case b.Misalignment%size != 0:
		return fmt.Errorf("the region does not start on a multiple of %d bytes, as memory from mem.Alloc or a []uint64 does", size)
	default:
		return fmt.Errorf("the offset and the length must be multiples of %d bytes", size)
	}
}
