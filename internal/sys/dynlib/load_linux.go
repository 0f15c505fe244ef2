//go:build amd64 || arm64

package dynlib

import (
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// Load opens the library, which is never closed, and finds its functions. Call it once.
func (l *Library) Load() error {
	runtime.LockOSThread() // The loader keeps its error for each thread.
	defer runtime.UnlockOSThread()
	mode := purego.RTLD_NOW
	if l.Global {
		mode |= purego.RTLD_GLOBAL
	}
	handle, err := purego.Dlopen(l.File, mode)
	if err != nil {
		return fmt.Errorf("%w (%w): %s", l.Err, err, l.Install)
	}
	for _, f := range l.Functions {
		f.Addr, err = purego.Dlsym(handle, f.Name)
		if err != nil {
			return fmt.Errorf("%w: it lacks %s: %s", l.Err, f.Name, l.Upgrade)
		}
	}
	return nil
}

// Call calls the function at addr. The caller keeps whatever args point to alive and
// off the stack.
func Call(addr uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(addr, args...)
	return result
}

// Bind makes the Go function *fn call addr, for arguments that are not single words.
func Bind[F any](fn *F, addr uintptr) { purego.RegisterFunc(fn, addr) }
