package shm

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

func openLaneIn(t *testing.T, dir string) *lane {
	t.Helper()
	l, err := open(tl.Config{SocketDir: dir})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	return l.(*lane)
}

func names(t *testing.T, dir string) (all []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		all = append(all, entry.Name())
	}
	return all
}

func TestCallThroughAFolderLeavesNoName(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("too long for a socket ", 8))
	require.NoError(t, os.Mkdir(dir, 0o700))
	a, b := openLaneIn(t, dir), openLaneIn(t, dir)
	assert.Empty(t, names(t, dir))

	near, err := a.folder.dial(t.Context(), b.Listener().Addr().String())
	require.NoError(t, err)
	defer near.Close()
	far, err := b.Listener().Accept()
	require.NoError(t, err)
	defer far.Close()
	_, err = near.Write([]byte{7})
	require.NoError(t, err)
	got := make([]byte, 1)
	_, err = far.Read(got)
	require.NoError(t, err)
	assert.Equal(t, []byte{7}, got)
	assert.Empty(t, names(t, dir))

	require.NoError(t, b.Listener().Close())
	_, err = a.Dial(t.Context(), b.Listener().Addr().String())
	assert.ErrorIs(t, err, tl.ErrNotHere)
}

func TestUnansweredCallEnds(t *testing.T) {
	dir := t.TempDir()
	a := openLaneIn(t, dir)
	deaf, err := openFolder(dir, addressPrefix+"deaf")
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = a.Dial(ctx, addressPrefix+"deaf")
	assert.ErrorIs(t, err, context.DeadlineExceeded)

	time.AfterFunc(20*time.Millisecond, func() { _ = deaf.close() }) // as an exit does
	_, err = a.Dial(t.Context(), addressPrefix+"deaf")
	assert.ErrorIs(t, err, tl.ErrNotHere)
	assert.Empty(t, names(t, dir))
}

func TestOnlyCallsOfTheDeadAreClearedAway(t *testing.T) {
	dir := t.TempDir()
	living := openLaneIn(t, dir).folder
	pending, abandoned, file := fmt.Sprintf(socketName, 1, living.own, 1), fmt.Sprintf(socketName, 1, 2, 1), fmt.Sprintf(socketName, 1, 2, 2)
	for _, name := range []string{pending, abandoned, "other.sock"} {
		l, err := net.Listen("unix", living.path(name))
		require.NoError(t, err)
		defer l.Close()
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, file), nil, 0o600))
	openLaneIn(t, dir)
	assert.ElementsMatch(t, []string{pending, file, "other.sock"}, names(t, dir))
}
