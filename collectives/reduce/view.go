package reduce

import "unsafe"

// view returns the whole elements in b. T must be free of pointers. The result
// may be misaligned, which amd64 and arm64 allow for plain loads and stores.
func view[T any](b []byte) []T {
	var elem T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b))/unsafe.Sizeof(elem))
}

// bytesOf returns the memory of s. T must be free of pointers.
func bytesOf[T any](s []T) []byte {
	var elem T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(elem))
}

// operands views the arguments of a kernel, cut to the length of the shortest.
func operands[T any](dst, a, b []byte) (z, x, y []T) {
	z = view[T](dst[:min(len(dst), len(a), len(b))])
	return z, view[T](a)[:len(z)], view[T](b)[:len(z)]
}

// store sets *p to v, or sets every bit of it if v is NaN.
func store[T float](p *T, v T) {
	switch {
	case v == v: //nolint:gocritic // false for NaN alone
		*p = v
	case unsafe.Sizeof(v) == 4:
		*(*int32)(unsafe.Pointer(p)) = -1
	default:
		*(*int64)(unsafe.Pointer(p)) = -1
	}
}
