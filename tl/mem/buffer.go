package mem

import (
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/tagwire/tagwire/internal/device"
)

// A Buffer is a view of memory together with its element type. The zero Buffer
// is an empty, contiguous buffer of bytes.
type Buffer struct {
	// A Buffer is four words, the most that the compiler keeps in registers.
	//
	// In a contiguous or strided buffer that is not empty, base points into pointer-free
	// memory that holds every block of the shape, and the blocks add up to size.
	// Only this file, strided.go, planes.go and concat.go use base.
	base  unsafe.Pointer
	size  int
	shape shape
	desc  *descriptor // nil in the zero Buffer
}

// A shape gives the layout of a strided buffer: the block length in its upper 32 bits, and the
// stride in its lower 32. It is one word so that it takes one register in a call.
type shape uint64

func (s shape) block() int  { return int(s >> 32) }
func (s shape) stride() int { return int(uint32(s)) }

// The shapes that no strided buffer has, since its blocks are not empty.
const (
	contiguous shape = 0 // one run of host memory
	joined     shape = 1 // base points to the parts
	onDevice   shape = 2 // the descriptor has the span
	invalid    shape = 3 // the descriptor has the error
	stacked    shape = 4 // base points to a planeStack
)

// A descriptor holds what does not fit in a Buffer. It never changes. Valid buffers
// in host memory share one for each element type.
type descriptor struct {
	elem     reflect.Type
	elemSize int // zero if err is set
	elemID   uint64
	whole    shape // of a view of a whole slice: contiguous, or invalid if err is set
	err      error
	span     device.Span
}

// Of returns a view of s. The type T must be free of pointers.
func Of[T any](s []T) Buffer {
	return view(unsafe.Pointer(unsafe.SliceData(s)), len(s), (*T)(nil))
}

// view is Of for n elements of the type that pointer would point to.
func view(base unsafe.Pointer, n int, pointer any) Buffer {
	var d *descriptor
	switch pointer.(type) { // the commonest types are spared a call and an indirect jump
	case *uint8:
		d = ofUint8
	case *float32:
		d = ofFloat32
	case *float64:
		d = ofFloat64
	default:
		d = descriptorOf(pointer)
	}
	return Buffer{base: base, size: n * d.elemSize, shape: d.whole, desc: d}
}

// Strided returns a view of count blocks of s, each of block elements, that
// start at s[0], s[stride], s[2*stride] and so on. The blocks must lie within s
// and must not overlap. Column j of a row-major matrix m is
//
//	Strided(m[j:], rows, 1, columns)
func Strided[T any](s []T, count, block, stride int) Buffer {
	b := Of(s)
	if b.Err() != nil {
		return b
	}
	if problem := checkBlocks(len(s), count, block, stride); problem != "" {
		return b.desc.invalid(fmt.Errorf("mem: Strided with count %d, block %d and stride %d over %d elements: %s",
			count, block, stride, len(s), problem))
	}
	elemSize := b.desc.elemSize
	b.size = count * block * elemSize
	if b.size == 0 || count == 1 || stride == block {
		return b
	}
	if uint64(stride*elemSize) > math.MaxUint32 {
		// The stride does not fit in a shape. Such blocks are few, so a concatenation will do.
		blocks := make([]Buffer, count)
		for i := range blocks {
			blocks[i] = Of(s[i*stride:][:block])
		}
		return Concat(blocks...)
	}
	b.shape = shape(block*elemSize)<<32 | shape(stride*elemSize)
	return b
}

// checkBlocks says what is wrong, if anything, with taking such blocks from n
// elements. Nothing in it can overflow.
func checkBlocks(n, count, block, stride int) (problem string) {
	switch {
	case count < 0 || block < 0 || stride < 0:
		return "none of them may be negative"
	case count == 0 || block == 0:
		return ""
	case count > 1 && stride < block:
		return "the blocks overlap"
	}
	high, lastStart := bits.Mul(uint(count-1), uint(stride))
	if block > n || high != 0 || lastStart > uint(n-block) {
		return "the blocks run past the end of the slice"
	}
	return ""
}

// invalid returns a buffer of d's element type that carries err.
func (d *descriptor) invalid(err error) Buffer {
	return Buffer{shape: invalid, desc: &descriptor{elem: d.elem, whole: invalid, err: err}}
}

// Len returns the length of b in bytes.
func (b Buffer) Len() int { return b.size }

// Count returns the length of b in elements. Elements that take no space, such
// as struct{}, are not counted.
func (b Buffer) Count() int {
	if b.size == 0 {
		return 0
	}
	return b.size / b.desc.elemSize
}

// Elem returns the type of b's elements.
func (b Buffer) Elem() reflect.Type { return b.descriptor().elem }

// ElemSize returns the size of b's elements in bytes.
func (b Buffer) ElemSize() int { return b.descriptor().elemSize }

// Err returns the reason why b could not be made, or nil. A buffer with an error
// has no bytes.
func (b Buffer) Err() error {
	if b.shape != invalid {
		return nil
	}
	return b.desc.err
}

// Bytes returns the memory that b views, if that is one run of host memory.
func (b Buffer) Bytes() ([]byte, bool) {
	if b.shape != contiguous {
		return nil, false
	}
	return unsafe.Slice((*byte)(b.base), b.size), true
}

func (b Buffer) descriptor() *descriptor {
	if b.desc == nil {
		return ofUint8
	}
	return b.desc
}
