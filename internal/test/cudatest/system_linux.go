//go:build amd64 || arm64

package cudatest

import (
	"math"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const supported = true

var libcuda = sync.OnceValues(func() (uintptr, error) { return purego.Dlopen("libcuda.so.1", purego.RTLD_NOW) })

// call calls a function of the driver. It shares nothing with the binding that is under test.
func call(function string, args ...uintptr) error {
	library, err := libcuda()
	if err != nil {
		return err
	}
	address, err := purego.Dlsym(library, function)
	if err != nil {
		return err
	}
	if result, _, _ := purego.SyscallN(address, args...); int32(result) != 0 {
		return failure{function, int(int32(result))}
	}
	return nil
}

// store sets a word of the driver's pinned memory, and wakes a stream of the stand-in that waits for it.
func store(address uintptr, value uint32) {
	(*(**atomic.Uint32)(unsafe.Pointer(&address))).Store(value)
	const futexWake = 1
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, address, futexWake, math.MaxInt32) // the stream also polls
}

// mapState maps a machine's file for the life of the process, so a late goroutine finds it there.
func mapState(tb testing.TB, file *os.File) *state {
	tb.Helper()
	b, err := unix.Mmap(int(file.Fd()), 0, int(stateSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	require.NoError(tb, err)
	return (*state)(unsafe.Pointer(&b[0]))
}

// locked reports whether a process holds a byte of file. Each holds its own until it dies.
func locked(tb testing.TB, file *os.File, offset int) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(offset), Len: 1}
	require.NoError(tb, unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock))
	return lock.Type != unix.F_UNLCK
}

// lockExclusive locks file against other processes until it is closed.
func lockExclusive(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_EX) }
