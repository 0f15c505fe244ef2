package request

import "unsafe"

// A List is the handles inside a caller's slice of requests, of whatever type.
// Zero handles in it are passed over. Its methods take the engines' locks
// themselves.
//
// It steps through the slice by address, because a call for each element would
// cost as much as the rest of collecting a result.
type List struct {
	first  *Handle // in element 0 of a slice of len elements, each of stride bytes
	stride uintptr
	len    int
}

// ListOf returns the handles in reqs. handle returns the one in a request, which
// must lie within it.
func ListOf[R any](reqs []R, handle func(*R) *Handle) List {
	if len(reqs) == 0 {
		return List{}
	}
	return List{handle(&reqs[0]), unsafe.Sizeof(reqs[0]), len(reqs)}
}

// at needs 0 <= i < l.len.
func (l List) at(i int) Handle {
	return *(*Handle)(unsafe.Add(unsafe.Pointer(l.first), uintptr(i)*l.stride))
}

// ListOfLeading returns the handles in reqs, whose type must begin with a Handle.
func ListOfLeading[R any](reqs []R) List {
	if len(reqs) == 0 {
		return List{}
	}
	return List{(*Handle)(unsafe.Pointer(&reqs[0])), unsafe.Sizeof(reqs[0]), len(reqs)}
}

// address identifies the caller's slice.
func (l List) address() uintptr { return uintptr(unsafe.Pointer(l.first)) }
