package main

// #include "library.h"
import "C"

import (
	"context"
	"unsafe"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/tl/mem"
)

const (
	// maxBytes is more than a process can address. A longer buffer is most likely a negative count.
	maxBytes = 1 << 47
	// onHost is TAGWIRE_HOST.
	onHost = ^C.uintptr_t(0)
)

// checkMemory checks a pointer to count elements of a size.
func checkMemory(name string, p unsafe.Pointer, count C.size_t, size uintptr) error {
	if count == 0 || p != nil && uintptr(count) < maxBytes/size {
		return nil
	}
	return badMemory(name, p, count)
}

// checkList checks a pointer to a list of requests or transfers, which the library copies.
func checkList[T any](name string, list *T, count C.size_t) error {
	const maxLen = 1 << 22
	if count > maxLen || list == nil && count > 0 {
		return badMemory(name, unsafe.Pointer(list), count)
	}
	return nil
}

func badMemory(name string, p unsafe.Pointer, count C.size_t) error {
	if p == nil {
		return invalid("%s is NULL, and needs %d elements", name, int64(count))
	}
	return invalid("%s cannot have %d elements", name, int64(count))
}

// A dataType makes the generic calls for one type of element.
type dataType interface {
	buffer(name string, p unsafe.Pointer, count C.size_t, stream C.uintptr_t) (mem.Buffer, error)
	// do makes the blocking form of a call on host memory. It does not take the V forms.
	do(ctx context.Context, c call) error
	haloFaces(array unsafe.Pointer, sizes []int, width int) ([]collectives.Face, error)
	newWindow(ctx context.Context, c *collectives.Comm, n int) (anyWindow, error)
}

type elements[T any] struct{}

var dataTypes = [...]dataType{
	C.tagwireInt8:       elements[int8]{},
	C.tagwireUint8:      elements[uint8]{},
	C.tagwireInt16:      elements[int16]{},
	C.tagwireUint16:     elements[uint16]{},
	C.tagwireInt32:      elements[int32]{},
	C.tagwireUint32:     elements[uint32]{},
	C.tagwireInt64:      elements[int64]{},
	C.tagwireUint64:     elements[uint64]{},
	C.tagwireFloat16:    elements[mem.Float16]{},
	C.tagwireBfloat16:   elements[mem.BFloat16]{},
	C.tagwireFloat32:    elements[float32]{},
	C.tagwireFloat64:    elements[float64]{},
	C.tagwireComplex64:  elements[complex64]{},
	C.tagwireComplex128: elements[complex128]{},
	C.tagwireBool:       elements[bool]{},
}

func dataTypeOf(t C.tagwireDataType_t) (dataType, error) {
	if t == 0 || int(t) >= len(dataTypes) {
		return nil, invalid("%d is not a data type", int32(t))
	}
	return dataTypes[t], nil
}

func (elements[T]) check(name string, p unsafe.Pointer, count C.size_t) error {
	return checkMemory(name, p, count, unsafe.Sizeof(*(*T)(nil)))
}

func (e elements[T]) buffer(name string, p unsafe.Pointer, count C.size_t, stream C.uintptr_t) (mem.Buffer, error) {
	if err := e.check(name, p, count); err != nil {
		return mem.Buffer{}, err
	}
	if stream == onHost {
		return mem.Of(unsafe.Slice((*T)(p), count)), nil
	}
	onDevice, err := cuda.Wrap[T](uintptr(p), int(count), cuda.Stream(stream))
	if err != nil {
		return mem.Buffer{}, invalid("%s is taken to be on a GPU, since the stream is not TAGWIRE_HOST: %w", name, err)
	}
	return onDevice.Buffer(), nil
}

//export goAlloc
func goAlloc(out *unsafe.Pointer, size C.size_t) C.tagwireResult_t {
	if out == nil {
		return report(isNull("pointer"))
	}
	*out = nil
	if size >= maxBytes {
		return report(invalid("cannot allocate %d bytes", int64(size)))
	}
	allocated, err := mem.Alloc[byte](int(size))
	*out = unsafe.Pointer(unsafe.SliceData(allocated))
	return report(err)
}

//export goFree
func goFree(p unsafe.Pointer) C.tagwireResult_t {
	if p == nil {
		return C.tagwireSuccess
	}
	if err := mem.Free(unsafe.Slice((*byte)(p), 1)); err != nil {
		return report(invalid("the pointer is not one that tagwireMemAlloc gave, or it has been freed: %w", err))
	}
	return C.tagwireSuccess
}
