//go:build amd64 || arm64

package driver

import (
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// openHandle is cuIpcOpenMemHandle, whose handle is passed by value.
var openHandle func(address *uint64, h handleValue, flags uint32) Result

func resolve(library string) error {
	runtime.LockOSThread() // The loader keeps its error for each thread.
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(library, purego.RTLD_NOW)
	if err != nil {
		return fmt.Errorf("%w (%w): install NVIDIA's driver, or give the container a GPU", ErrNoLibrary, err)
	}
	for _, s := range symbols {
		if s.addr, err = purego.Dlsym(handle, s.name); err != nil {
			return fmt.Errorf("%w: it lacks %s: install a later driver", ErrNoLibrary, s.name)
		}
	}
	purego.RegisterFunc(&openHandle, cuIpcOpenMemHandle.addr)
	return nil
}

func invoke(addr uintptr, args []uintptr) Result {
	r, _, _ := purego.SyscallN(addr, args...)
	return Result(r)
}
