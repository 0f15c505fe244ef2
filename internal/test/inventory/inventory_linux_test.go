package inventory_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/test/inventory"
)

func TestLeftoversOfEachKindAreFound(t *testing.T) {
	before := inventory.Take()
	file, err := os.Open(os.Args[0])
	require.NoError(t, err)
	pages, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED)
	require.NoError(t, err)
	stop := make(chan struct{})
	go func() { <-stop }()

	left := strings.Join(before.Leftovers(0), "\n")
	for _, kind := range []string{"goroutine ", "descriptor ", "mapping "} {
		assert.Contains(t, left, kind)
	}

	close(stop)
	require.NoError(t, unix.Munmap(pages))
	require.NoError(t, file.Close())
	assert.Empty(t, before.Leftovers(time.Minute))
}
