package workertest

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Arenas returns the bytes of memory in each file of mem.Alloc memory that this process
// has open: its own, and those that peers have passed to it. The keys are inode numbers.
func Arenas(tb testing.TB) map[uint64]int64 {
	tb.Helper()
	paths, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(tb, err)
	arenas := map[uint64]int64{}
	for _, path := range paths {
		target, _ := os.Readlink(path) // the folder's own descriptor has gone
		if strings.Contains(target, "memfd:tagwire-arena") {
			var stat syscall.Stat_t
			require.NoError(tb, syscall.Stat(path, &stat))
			arenas[stat.Ino] = stat.Blocks * 512
		}
	}
	return arenas
}
