//go:build amd64 || arm64

package mem_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/tl/mem"
)

func TestStridesAroundFourGiB(t *testing.T) {
	sparse, err := unix.Mmap(-1, 0, 1<<33+4096, unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(sparse)) }()

	for _, stride := range []int{1<<32 - 1, 1 << 32, 1<<32 + 7} {
		b := mem.Strided(sparse, 3, 2, stride)
		require.NoError(t, b.Err())
		require.Equal(t, 6, b.CopyIn([]byte("abcdefg"), 0))
		for i, want := range []string{"ab", "cd", "ef"} {
			assert.Equal(t, want, string(sparse[i*stride:][:2]), "stride %d", stride)
		}
	}
}
