package nvml

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/tagwire/tagwire/internal/sys/dynlib"
)

var library = dynlib.Library{
	File:    "libnvidia-ml.so.1",
	Err:     errors.New("cannot load NVML"),
	Install: "it comes with NVIDIA's driver",
	Upgrade: "install a later NVIDIA driver",
}

// A function is an entry point of the library.
type function struct {
	*dynlib.Function
	cType string // which a test holds against the header
}

var functions []*function

func declare(name, cType string) *function {
	f := &function{library.Declare(name), cType}
	functions = append(functions, f)
	return f
}

var load = sync.OnceValue(library.Load)

var resultText = map[int32]string{
	notSupported:    "not supported",
	noPermission:    "no permission to use the GPU",
	driverNotLoaded: "NVIDIA's kernel driver is not loaded",
	gpuLost:         "the GPU is lost",
	versionMismatch: "the library and the kernel driver differ in version",
}

// check calls f. The directive keeps pointers that the call's argument list converts to
// uintptr alive and on the heap. NVML keeps no pointer.
//
//go:uintptrescapes
func (f *function) check(args ...uintptr) error {
	result := int32(dynlib.Call(f.Addr, args))
	if result == success {
		return nil
	}
	if text, ok := resultText[result]; ok {
		return fmt.Errorf("%s: %s", f.Name, text)
	}
	return fmt.Errorf("%s: error %d", f.Name, result)
}

// query calls a function whose last argument is a pointer to its answer.
func query[T uint32 | uintptr | pciInfo](f *function, args ...uintptr) (T, error) {
	var answer T
	var err error
	switch len(args) {
	case 0:
		err = f.check(uintptr(unsafe.Pointer(&answer)))
	case 1:
		err = f.check(args[0], uintptr(unsafe.Pointer(&answer)))
	default:
		err = f.check(args[0], args[1], uintptr(unsafe.Pointer(&answer)))
	}
	return answer, err
}

// queryText calls a function that writes a string of at most size bytes about a GPU.
func queryText(f *function, handle uintptr, size int) (string, error) {
	b := make([]byte, size)
	err := f.check(handle, uintptr(unsafe.Pointer(&b[0])), uintptr(size))
	b, _, _ = bytes.Cut(b, []byte{0})
	return string(b), err
}
