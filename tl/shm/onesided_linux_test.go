package shm

import (
	"bytes"
	"math"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/internal/sys/arena"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

var page = int64(os.Getpagesize())

func regionKey(start, length int64) []byte {
	return extent{arena.Span{Region: start, RegionLen: length}, length}.appendKey(nil)
}

func TestOnlyContiguousAllocMemoryIsExposed(t *testing.T) {
	a, _ := linkPair(t, openLane(t))
	for _, buf := range []mem.Buffer{mem.Of(make([]byte, 64)), mem.Strided(alloc(t, 64), 4, 2, 8), {}} {
		key, ok := a.Expose([]byte("kept"), buf, tl.ReadAccess)
		assert.False(t, ok)
		assert.Equal(t, "kept", string(key))
	}
}

func TestStridedLocalBuffer(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	remote := alloc(t, 100)[90:94]
	local := []byte("a.b.c.d")
	strided := mem.Strided(local, 4, 1, 2)
	require.NoError(t, b.Write(strided, a.expose(t, remote, tl.WriteAccess), 1, 3))
	assert.Equal(t, "\x00bcd", string(remote))
	copy(remote, "WXYZ")
	require.NoError(t, b.Read(strided, a.expose(t, remote, tl.ReadAccess), 1, 2))
	assert.Equal(t, "a.X.Y.d", string(local))
}

func TestExposeDeclinesWhileTheSocketIsFull(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	remote := alloc(t, 8)
	a.flood(t)
	_, ok := a.Expose(nil, mem.Of(remote), tl.WriteAccess)
	require.False(t, ok)
	b.Signalled()
	require.NoError(t, b.Write(mem.Of([]byte("12345678")), a.expose(t, remote, tl.WriteAccess), 0, 8))
	assert.Equal(t, "12345678", string(remote))
}

func TestFetchingTheArenaKeepsAWakeUp(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	key := a.expose(t, alloc(t, 8), tl.ReadAccess)
	require.True(t, b.Arm())
	require.True(t, a.Send(tl.Header{}, nil))
	require.NoError(t, b.Read(mem.Of(make([]byte, 8)), key, 0, 8))
	assert.Positive(t, b.wakes)
}

func TestAnyKeyIsServedOrRefused(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	size := 4 * page
	require.NoError(t, a.socket.pass(memoryFile(t, size, unix.F_SEAL_SHRINK)))
	local := mem.Of(make([]byte, size))
	number := rapid.OneOf(
		rapid.SampledFrom([]int64{0, page, 2 * page, size}),
		rapid.SampledFrom([]int64{0, 1, page - 1, page, page + 1}),
		rapid.SampledFrom([]int64{-1, -page, size + page, math.MaxInt64, math.MaxInt64 - page + 1, math.MinInt64}),
	)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			v := rapid.SliceOfN(number, 6, 6).Draw(t, "numbers")
			e, offset, n := extent{arena.Span{Region: v[0], RegionLen: v[1], Offset: v[2]}, v[3]}, v[4], v[5]
			valid := true
			for _, x := range v {
				valid = valid && x >= 0 && x <= size
			}
			valid = valid && e.Region%page == 0 && e.RegionLen%page == 0 && e.RegionLen > 0 &&
				e.Region+e.RegionLen <= size && e.Offset+e.length <= e.RegionLen && offset+n <= e.length
			key := e.appendKey(nil)
			require.Equal(t, valid, b.Read(local, key, int(offset), int(n)) == nil)
			require.Equal(t, valid, b.Write(local, key, int(offset), int(n)) == nil)
		}
	})
	good := regionKey(0, page)
	require.NoError(t, b.Read(local, good, 0, 1))
	for _, key := range [][]byte{nil, good[:len(good)-1], append(good, 0), bytes.Repeat([]byte{0xff}, tl.MaxKey)} {
		assert.ErrorIs(t, b.Read(local, key, 0, 1), errMalformedKey)
	}
	assert.ErrorContains(t, b.Read(mem.Of(make([]byte, 4)), regionKey(0, page), 0, 5), "local buffer of 4")
}

func TestBadArenaIsRefused(t *testing.T) {
	for reason, files := range map[string][]int{
		"passed no memory file":     nil,
		"not that of a memory file": {devNull(t)},
		"not sealed":                {memoryFile(t, page, 0), memoryFile(t, page, unix.F_SEAL_SHRINK)},
		"past the end":              {memoryFile(t, page-1, unix.F_SEAL_SHRINK)},
		"mapping":                   {memoryFile(t, page, unix.F_SEAL_SHRINK|unix.F_SEAL_WRITE)},
	} {
		t.Run(reason, func(t *testing.T) {
			a, b := linkPair(t, openLane(t))
			for _, fd := range files {
				require.NoError(t, a.socket.pass(fd))
			}
			assert.ErrorContains(t, b.Read(mem.Of(make([]byte, 8)), regionKey(0, page), 0, 8), reason)

			require.True(t, a.Send(tl.Header{}, nil))
			_, err := b.Poll()
			require.NoError(t, err)
			assert.Equal(t, 1, b.frames)
		})
	}
}

func TestExtraDescriptorsAreClosed(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	fd := devNull(t)
	before := takeCensus(t)
	for range 5 {
		require.NoError(t, unix.Sendmsg(int(a.socket), []byte{0}, unix.UnixRights(fd, fd, fd, fd, fd, fd), nil, 0))
	}
	b.Signalled()
	assert.Equal(t, before.descriptors+1, takeCensus(t).descriptors)
}

func TestArenaLostToTheDescriptorLimit(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	key := a.expose(t, alloc(t, 8), tl.ReadAccess)
	withoutDescriptors(t, b.Signalled)
	assert.ErrorContains(t, b.Read(mem.Of(make([]byte, 8)), key, 0, 8), "ulimit -n")
}

func TestSmallRegionsShareMappings(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	got := make([]byte, 1)
	for i := range 4 * maxMappings {
		remote := alloc(t, 1)
		remote[0] = byte(i)
		require.NoError(t, b.Read(mem.Of(got), a.expose(t, remote, tl.ReadAccess), 0, 1))
		require.Equal(t, byte(i), got[0])
	}
	assert.Less(t, len(b.peerArena.mappings), 10)
}

func TestMappingsAreBounded(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	require.NoError(t, a.socket.pass(memoryFile(t, 2*maxMappings*window, unix.F_SEAL_SHRINK)))
	local := mem.Of(make([]byte, 1))
	for i := range int64(2 * maxMappings) {
		require.NoError(t, b.Read(local, regionKey(i*window, page), 0, 1))
		if i > 0 {
			require.Zero(t, b.peerArena.mappings[1].start, "not kept in order of use")
		}
		require.NoError(t, b.Read(local, regionKey(0, page), 0, 1))
	}
	assert.Len(t, b.peerArena.mappings, maxMappings)
}

func TestMappedBytesAreBounded(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	require.NoError(t, a.socket.pass(memoryFile(t, 2*maxMappedBytes, unix.F_SEAL_SHRINK)))
	local := mem.Of(make([]byte, 1))
	assert.ErrorContains(t, b.Read(local, regionKey(0, 2*maxMappedBytes), 0, 1), "cannot be mapped")

	// A mapping this long may not fit beside the race detector's own, so the
	// link is made to believe that it has most of its allowance in use.
	require.NoError(t, b.Read(local, regionKey(0, page), 0, 1))
	b.peerArena.mapped = maxMappedBytes
	require.NoError(t, b.Read(local, regionKey(2*page, page), 0, 1))
	assert.Len(t, b.peerArena.mappings, 1)
}

func TestCloseStopsWrites(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	remote, src := alloc(t, 8), mem.Of(bytes.Repeat([]byte{1}, 8))
	key := a.expose(t, remote, tl.WriteAccess)
	require.NoError(t, b.Write(src, key, 0, 4))
	require.NoError(t, a.Close())
	assert.ErrorIs(t, b.Write(src, key, 4, 4), errRevoked)
	assert.Equal(t, []byte{1, 1, 1, 1, 0, 0, 0, 0}, remote)

	require.NoError(t, b.Close())
	assert.ErrorIs(t, b.Read(src, key, 0, 4), net.ErrClosed)
}

func TestCloseDuringAWrite(t *testing.T) {
	midWrite := func(t *testing.T) (owner, writer *side) {
		owner, writer = linkPair(t, openLane(t))
		owner.expose(t, alloc(t, 8), tl.WriteAccess)
		writer.outGate.writing.Store(1)
		return owner, writer
	}
	t.Run("stalled", func(t *testing.T) {
		owner, writer := midWrite(t)
		began := time.Now()
		assert.ErrorIs(t, owner.Close(), tl.ErrStillWriting)
		assert.GreaterOrEqual(t, time.Since(began), writerPatience)
		assert.True(t, writer.socket.awaitEnd(0), "the link was not released")
	})
	t.Run("gone", func(t *testing.T) {
		owner, writer := midWrite(t)
		require.NoError(t, writer.Close())
		assert.NoError(t, owner.Close())
	})
}
