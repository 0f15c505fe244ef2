package driver

import (
	"runtime"
	"unsafe"
)

// A Module is code that has been loaded into a context.
type Module uintptr

// A Function is a kernel of a module.
type Function uintptr

// LoadModule compiles PTX for the current context.
func LoadModule(ptx string) (m Module, err error) {
	err = cuModuleLoadData.call(uintptr(unsafe.Pointer(&m)), uintptr(unsafe.Pointer(cString(ptx))))
	return m, err
}

// Function finds a kernel by its name.
func (m Module) Function(name string) (f Function, err error) {
	err = cuModuleGetFunction.call(uintptr(unsafe.Pointer(&f)), uintptr(m), uintptr(unsafe.Pointer(cString(name))))
	return f, err
}

// Launch queues f on s, as a row of blocks that are each a row of threads. There is a word
// for each of the kernel's parameters, and a narrower parameter takes its low bytes.
func (f Function) Launch(s Stream, blocks, threads int, args ...uint64) error {
	var pin runtime.Pinner
	defer pin.Unpin()
	places := make([]uintptr, len(args))
	for i := range args {
		places[i] = pinned(&pin, &args[i])
	}
	var sharedBytes, extra uintptr
	return cuLaunchKernel.call(uintptr(f), uintptr(blocks), 1, 1, uintptr(threads), 1, 1,
		sharedBytes, uintptr(s), uintptr(unsafe.Pointer(unsafe.SliceData(places))), extra)
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }
