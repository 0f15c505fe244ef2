package driver

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/tagwire/tagwire/internal/sys/dynlib"
)

// ErrNoLibrary is wrapped by the error for a libcuda that cannot be used.
var ErrNoLibrary = errors.New("cannot load the CUDA driver")

var library = dynlib.Library{
	File:    "libcuda.so.1",
	Err:     ErrNoLibrary,
	Install: "install NVIDIA's driver, or give the container a GPU",
	Upgrade: "install a later driver",
}

// A symbol is an entry point of the driver.
type symbol dynlib.Function

func declare(name string) *symbol { return (*symbol)(library.Declare(name)) }

var initialize = sync.OnceValue(func() error {
	if err := library.Load(); err != nil {
		return err
	}
	dynlib.Bind(&openHandle, cuIpcOpenMemHandle.Addr)
	return cuInit.call(0)
})

// Init loads and starts the driver, once. It makes no context.
func Init() error { return initialize() }

// call calls s. A pointer stays valid if it is converted in the list of arguments itself.
//
//go:uintptrescapes
func (s *symbol) call(args ...uintptr) error { return s.check(Result(dynlib.Call(s.Addr, args))) }

// query calls a symbol that says whether work has finished.
func (s *symbol) query(handle uintptr) (finished bool, err error) {
	r := Result(dynlib.Call(s.Addr, []uintptr{handle}))
	if r == notReady {
		return false, nil
	}
	return true, s.check(r)
}

func (s *symbol) check(r Result) error {
	if r == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", s.Name, r)
}

// pinned returns p's address, which C may keep until pin is unpinned.
func pinned[T any](pin *runtime.Pinner, p *T) uintptr {
	pin.Pin(p)
	return uintptr(unsafe.Pointer(p))
}
