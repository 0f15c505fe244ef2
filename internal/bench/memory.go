package bench

import (
	"fmt"
	"math"
	"os"

	"github.com/tagwire/tagwire/tl/mem"
)

// Memory says where a test's buffers come from.
type Memory string

// The kinds of memory.
const (
	Heap   Memory = "heap"   // make
	Shared Memory = "shared" // mem.Alloc
	CUDA   Memory = "cuda"   // cuda.Alloc
)

func alloc[T any](m Memory, n int) ([]T, error) {
	if m == Shared {
		return mem.Alloc[T](n)
	}
	return make([]T, n), nil
}

func free[T any](m Memory, buf []T) error {
	if m == Shared {
		return mem.Free(buf)
	}
	return nil
}

// machineMemory returns the bytes of memory in this machine, or the largest int
// where the system does not tell.
func machineMemory() int {
	info, _ := os.ReadFile("/proc/meminfo")
	var kib int
	if _, err := fmt.Sscanf(string(info), "MemTotal: %d kB", &kib); err != nil {
		return math.MaxInt
	}
	return kib << 10
}
