//go:build amd64 || arm64

package nvml

import (
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

func resolve(library string) error {
	runtime.LockOSThread() // The loader keeps its error for each thread.
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("cannot load NVML, which comes with NVIDIA's driver: %w", err)
	}
	for _, f := range functions {
		if f.addr, err = purego.Dlsym(handle, f.name); err != nil {
			return fmt.Errorf("%s lacks %s: install a newer NVIDIA driver", library, f.name)
		}
	}
	return nil
}

func call(fn uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(fn, args...)
	return result
}
