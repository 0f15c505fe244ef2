package driver

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"
)

// ErrNoLibrary is wrapped by the error for a libcuda that cannot be used.
var ErrNoLibrary = errors.New("cannot load the CUDA driver")

// A symbol is an entry point of the driver.
type symbol struct {
	name string
	addr uintptr
}

var symbols []*symbol

// declare names a symbol for [Init] to find.
func declare(name string) *symbol {
	s := &symbol{name: name}
	symbols = append(symbols, s)
	return s
}

var initialize = sync.OnceValue(func() error {
	if err := resolve("libcuda.so.1"); err != nil {
		return err
	}
	return cuInit.call(0)
})

// Init loads and starts the driver, once. It makes no context.
func Init() error { return initialize() }

// call calls s. A pointer stays valid if it is converted in the list of arguments itself.
//
//go:uintptrescapes
func (s *symbol) call(args ...uintptr) error { return s.check(invoke(s.addr, args)) }

// query calls a symbol that says whether work has finished.
func (s *symbol) query(handle uintptr) (finished bool, err error) {
	r := invoke(s.addr, []uintptr{handle})
	if r == notReady {
		return false, nil
	}
	return true, s.check(r)
}

func (s *symbol) check(r Result) error {
	if r == 0 {
		return nil
	}
	return fmt.Errorf("%s: %w", s.name, r)
}

// pinned returns p's address, which C may keep until pin is unpinned.
func pinned[T any](pin *runtime.Pinner, p *T) uintptr {
	pin.Pin(p)
	return uintptr(unsafe.Pointer(p))
}
