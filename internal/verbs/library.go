package verbs

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

// ErrNoLibrary is wrapped by the error for a libibverbs that cannot be used.
var ErrNoLibrary = errors.New("cannot load libibverbs")

// A function is an entry point of the library.
type function struct {
	name string
	addr uintptr
}

var (
	functions []*function

	errnoLocation = declare("__errno_location")
	statusText    = declare("ibv_wc_status_str")
)

// declare names a function for [Load] to find.
func declare(name string) *function {
	f := &function{name: name}
	functions = append(functions, f)
	return f
}

var load = sync.OnceValue(func() error { return resolve("libibverbs.so.1", functions) })

// Load loads the library, once. [Devices] and [Open] call it.
func Load() error { return load() }

// check calls a function that returns an int: 0, or else an errno, or -1 with errno set.
//
//go:uintptrescapes
func (f *function) check(args ...uintptr) error {
	r, errno := f.withErrno(args)
	switch code := int32(r); {
	case code == 0:
		return nil
	case code > 0:
		errno = syscall.Errno(code)
	}
	return f.failed(errno)
}

// create calls a function that returns a pointer, or else nil with errno set.
//
//go:uintptrescapes
func (f *function) create(args ...uintptr) (uintptr, error) {
	r, errno := f.withErrno(args)
	if r == 0 {
		return 0, f.failed(errno)
	}
	return r, nil
}

// withErrno stays on one thread throughout, because each thread has its own errno.
func (f *function) withErrno(args []uintptr) (uintptr, syscall.Errno) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	errno := at[int32](call(errnoLocation.addr, nil))
	*errno = 0
	r := call(f.addr, args)
	return r, syscall.Errno(*errno)
}

func (f *function) failed(errno syscall.Errno) error {
	if errno == 0 {
		return fmt.Errorf("%s failed", f.name)
	}
	return fmt.Errorf("%s: %w", f.name, errno)
}

// posted turns the result of a function of the data path into an error. Providers
// differ on its sign.
func posted(name string, r uintptr) error {
	if code := int32(r); code != 0 {
		return fmt.Errorf("%s: %w", name, syscall.Errno(max(code, -code)))
	}
	return nil
}

// String returns the library's words for the status.
func (s Status) String() string {
	if Load() != nil {
		return fmt.Sprintf("status %d", uint32(s))
	}
	return text(at[byte](call(statusText.addr, []uintptr{uintptr(s)})))
}

// at returns an address outside Go's heap as a pointer.
func at[T any](addr uintptr) *T { return *(**T)(unsafe.Pointer(&addr)) }

// address is the inverse of at. It also serves for a field of a value on the heap that
// the caller keeps alive, but never for what may be on a stack.
func address[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// text copies a C string.
func text(p *byte) string {
	n := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(p), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(p, n))
}

// Addr returns the address of b as work requests take it. b must not be on a stack.
func Addr(b []byte) uint64 { return uint64(address(unsafe.SliceData(b))) }

// Map returns n zeroed values outside Go's heap, starting on a page. They must never
// hold the only pointer to anything on the heap.
func Map[T any](n int) ([]T, error) {
	var zero T
	b, err := mapMemory(n * int(unsafe.Sizeof(zero)))
	if err != nil {
		return nil, fmt.Errorf("map memory for the device: %w", err)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n), nil
}

// Unmap frees what [Map] returned. It does nothing with nil.
func Unmap[T any](s []T) error {
	if cap(s) == 0 {
		return nil
	}
	size := cap(s) * int(unsafe.Sizeof(s[0]))
	return unmapMemory(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), size))
}
