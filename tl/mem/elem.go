package mem

import (
	"fmt"
	"reflect"
	"sync"
)

// The descriptors of the common element types, which are found without a lookup.
var (
	ofBool       = newDescriptor(reflect.TypeFor[bool]())
	ofInt        = newDescriptor(reflect.TypeFor[int]())
	ofInt8       = newDescriptor(reflect.TypeFor[int8]())
	ofInt16      = newDescriptor(reflect.TypeFor[int16]())
	ofInt32      = newDescriptor(reflect.TypeFor[int32]())
	ofInt64      = newDescriptor(reflect.TypeFor[int64]())
	ofUint       = newDescriptor(reflect.TypeFor[uint]())
	ofUint8      = newDescriptor(reflect.TypeFor[uint8]())
	ofUint16     = newDescriptor(reflect.TypeFor[uint16]())
	ofUint32     = newDescriptor(reflect.TypeFor[uint32]())
	ofUint64     = newDescriptor(reflect.TypeFor[uint64]())
	ofUintptr    = newDescriptor(reflect.TypeFor[uintptr]())
	ofFloat16    = newDescriptor(reflect.TypeFor[Float16]())
	ofBFloat16   = newDescriptor(reflect.TypeFor[BFloat16]())
	ofFloat32    = newDescriptor(reflect.TypeFor[float32]())
	ofFloat64    = newDescriptor(reflect.TypeFor[float64]())
	ofComplex64  = newDescriptor(reflect.TypeFor[complex64]())
	ofComplex128 = newDescriptor(reflect.TypeFor[complex128]())
)

// ofOthers maps every other reflect.Type seen so far to its *descriptor.
var ofOthers sync.Map

// descriptorOf returns the descriptor of the type that pointer would point to.
func descriptorOf(pointer any) *descriptor {
	switch pointer.(type) {
	case *bool:
		return ofBool
	case *int:
		return ofInt
	case *int8:
		return ofInt8
	case *int16:
		return ofInt16
	case *int32:
		return ofInt32
	case *int64:
		return ofInt64
	case *uint:
		return ofUint
	case *uint16:
		return ofUint16
	case *uint32:
		return ofUint32
	case *uint64:
		return ofUint64
	case *uintptr:
		return ofUintptr
	case *Float16:
		return ofFloat16
	case *BFloat16:
		return ofBFloat16
	case *float32:
		return ofFloat32
	case *float64:
		return ofFloat64
	case *complex64:
		return ofComplex64
	case *complex128:
		return ofComplex128
	}
	t := reflect.TypeOf(pointer).Elem()
	d, ok := ofOthers.Load(t)
	if !ok {
		d, _ = ofOthers.LoadOrStore(t, newDescriptor(t))
	}
	return d.(*descriptor)
}

func newDescriptor(t reflect.Type) *descriptor {
	path, culprit := findPointer(t)
	if culprit == nil {
		return &descriptor{elem: t, elemSize: int(t.Size()), elemID: elemIDOf(t)}
	}
	where := ""
	if path != "" {
		where = fmt.Sprintf(" in %s, of type %v", path, culprit)
	}
	err := fmt.Errorf("mem: element type %v holds a pointer%s: pointers mean nothing to a peer, "+
		"so encode the value or use a type of fixed size", t, where)
	return &descriptor{elem: t, whole: invalid, err: err}
}

// findPointer returns the path within t, such as ".Cells[0].Name", and the type
// of the first value that holds a pointer. The type is nil if there is none.
func findPointer(t reflect.Type) (path string, culprit reflect.Type) {
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.Map,
		reflect.Pointer, reflect.Slice, reflect.String, reflect.UnsafePointer:
		return "", t
	case reflect.Array:
		if path, culprit := findPointer(t.Elem()); culprit != nil && t.Len() > 0 {
			return "[0]" + path, culprit
		}
	case reflect.Struct:
		for field := range t.Fields() {
			if path, culprit := findPointer(field.Type); culprit != nil {
				return "." + field.Name + path, culprit
			}
		}
	}
	return "", nil
}
