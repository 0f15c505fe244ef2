package progress

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestEventWhileMutedIsNotLost(t *testing.T) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Close(fd)) }()
	e, err := New(0)
	require.NoError(t, err)
	defer e.Close()
	e.Lock()
	defer e.Unlock()
	entry := &Entry{Source: new(chore), Kernel: true}
	require.NoError(t, e.AddWatched(entry, fd, false))
	defer e.Remove(entry)

	for range muteTicks {
		e.MarkHot(entry)
		e.armIdle(false)
	}
	_, err = unix.Write(fd, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	require.NoError(t, err)
	assert.Empty(t, e.events.ready(), "a busy source is not watched")

	e.arm(entry)
	require.Empty(t, e.hot)
	assert.Equal(t, []*Entry{entry}, e.events.ready())
}
