package scenarios_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/netlab"
)

func TestNamesakesUseTheNetwork(t *testing.T) {
	role := workers(t)
	a, b := netlab.NewHost(t, "twin"), netlab.NewHost(t, "twin")
	netlab.Connect(a, b, "eth0", "10.0.0.1/24", "10.0.0.2/24")
	assert.Equal(t, "tcp", start(t, role, a).connect(start(t, role, b)))
	// Nor does it help that each has a folder of its own.
	near, far := start(t, role, a, patient, "TAGWIRE_SOCKET_DIR="+t.TempDir()), start(t, role, b, "TAGWIRE_SOCKET_DIR="+t.TempDir())
	assert.Equal(t, "tcp", near.connect(far))
}

func TestSharedFolderGivesSharedMemory(t *testing.T) {
	role := workers(t)
	a, b, dir := netlab.NewHost(t, "a"), netlab.NewHost(t, "b"), t.TempDir()
	shared := "TAGWIRE_SOCKET_DIR=" + dir
	near, far, neighbour := start(t, role, a, shared), start(t, role, b, shared), start(t, role, b)
	assert.Equal(t, "shm", neighbour.connect(far))
	assert.Equal(t, "shm", near.connect(far))

	far.Kill()
	assert.Contains(t, near.do(order{Outlast: true}).Err, far.Address.Peer().String())
	near.Kill()
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
