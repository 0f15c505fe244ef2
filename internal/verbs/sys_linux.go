//go:build amd64 || arm64

package verbs

import (
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

func resolve(library string, functions []*function) error {
	runtime.LockOSThread() // The loader keeps its error for each thread.
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return fmt.Errorf("%w (%w): install rdma-core's library and providers", ErrNoLibrary, err)
	}
	for _, f := range functions {
		if f.addr, err = purego.Dlsym(handle, f.name); err != nil {
			return fmt.Errorf("%w: it lacks %s: install rdma-core 32 or later", ErrNoLibrary, f.name)
		}
	}
	return nil
}

func call(fn uintptr, args []uintptr) uintptr {
	r, _, _ := purego.SyscallN(fn, args...)
	return r
}

func mapMemory(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
}

func unmapMemory(b []byte) error { return unix.Munmap(b) }

func setNonblock(fd int32) error { return unix.SetNonblock(int(fd), true) }
