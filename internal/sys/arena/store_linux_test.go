package arena

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func hold(t *testing.T) int {
	t.Helper()
	fd, release, err := Hold()
	require.NoError(t, err)
	t.Cleanup(release)
	return fd
}

func locate(t *testing.T, b []byte) Span {
	t.Helper()
	span, ok := Locate(b)
	require.True(t, ok)
	return span
}

// mapAsPeer maps a span's allocation for a second time, as a peer would.
func mapAsPeer(t *testing.T, fd int, span Span) []byte {
	t.Helper()
	b, err := unix.Mmap(fd, span.Region, int(span.RegionLen), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, unix.Munmap(b)) })
	return b
}

// footprint counts this process's descriptors and mappings of the arena's file.
func footprint(t *testing.T) (descriptors, mappings int) {
	t.Helper()
	const name = "memfd:tagwire-arena"
	paths, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	for _, path := range paths {
		if target, _ := os.Readlink(path); strings.Contains(target, name) {
			descriptors++
		}
	}
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	return descriptors, strings.Count(string(maps), name)
}

func TestSpansLeadToTheSameMemory(t *testing.T) {
	fd := hold(t)
	var all [][]byte
	for i := range 20 {
		all = append(all, alloc(t, 1000*(i+1)))
	}
	for i, b := range all {
		b[500] = byte(i + 1)
		span := locate(t, b[500:])
		require.EqualValues(t, 500, span.Offset)
		peer := mapAsPeer(t, fd, span)
		assert.Equal(t, b, peer[:len(b)])
		peer[0] = 0xaa
		assert.EqualValues(t, 0xaa, b[0])
	}
}

func TestLocateRefusals(t *testing.T) {
	b, heap := alloc(t, os.Getpagesize()), make([]byte, 8)
	freed, err := Alloc(8)
	require.NoError(t, err)
	require.NoError(t, Free(freed))
	for name, s := range map[string][]byte{
		"nil": nil, "empty": b[:0], "heap": heap, "freed": freed,
		"past the end": unsafe.Slice(&b[1], len(b)),
	} {
		_, ok := Locate(s)
		assert.False(t, ok, name)
	}
	assert.Zero(t, testing.AllocsPerRun(100, func() { Locate(b); Locate(heap) }))
}

func TestARetiredRangeIsNotUsedAgain(t *testing.T) {
	fd := hold(t)
	old, err := Alloc(1 << 16)
	require.NoError(t, err)
	old[0] = 1
	oldSpan := locate(t, old)
	stalledWriter := mapAsPeer(t, fd, oldSpan)
	Retire(old[7:])
	require.NoError(t, Free(old))

	var stat unix.Stat_t
	require.NoError(t, unix.Fstat(fd, &stat))
	assert.Zero(t, stat.Blocks)

	fresh := alloc(t, 1<<16)
	assert.GreaterOrEqual(t, locate(t, fresh).Region, oldSpan.Region+oldSpan.RegionLen)
	stalledWriter[0] = 2
	assert.Zero(t, fresh[0])
}

func TestFreedSpaceIsUsedAgain(t *testing.T) {
	const longest = 1 << 20
	fd := hold(t)
	for n := longest / 64; n <= longest; n += longest / 64 {
		b, err := Alloc(n)
		require.NoError(t, err)
		require.Equal(t, make([]byte, n), b)
		b[0], b[n-1] = 1, 1
		locate(t, b)
		require.NoError(t, Free(b))
	}
	var stat unix.Stat_t
	require.NoError(t, unix.Fstat(fd, &stat))
	assert.EqualValues(t, longest+os.Getpagesize(), stat.Size)
}

func TestFileIsSealed(t *testing.T) {
	fd := hold(t)
	span := locate(t, alloc(t, 1))
	assert.ErrorIs(t, unix.Ftruncate(fd, 0), unix.EPERM)
	_, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_GROW)
	assert.ErrorIs(t, err, unix.EPERM)

	require.NoError(t, unix.Ftruncate(fd, span.Region+1<<30))
	assert.Len(t, alloc(t, 1), 1, "a file that a peer has grown still serves")
}

func TestFileLastsAsLongAsItsUsers(t *testing.T) {
	expect := func(descriptors, mappings int) {
		t.Helper()
		gotDescriptors, gotMappings := footprint(t)
		assert.Equal(t, descriptors, gotDescriptors, "descriptors")
		assert.Equal(t, mappings, gotMappings, "mappings")
	}
	expect(0, 0)
	b, err := Alloc(1)
	require.NoError(t, err)
	_, release, err := Hold()
	require.NoError(t, err)
	require.NoError(t, Free(b))
	expect(1, 0)

	b, err = Alloc(1)
	require.NoError(t, err)
	release()
	release()
	expect(1, 1)
	require.NoError(t, Free(b))
	expect(0, 0)

	assert.Zero(t, locate(t, alloc(t, 1)).Region, "a new file is used from its start")
}
