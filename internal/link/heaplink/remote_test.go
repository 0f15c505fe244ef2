package heaplink

import (
	"bytes"
	"math"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

func oneSidedPair() (owner, peer *link) {
	a, b := Pair()
	a.Start(new(recorder))
	b.Start(new(recorder))
	return a.(*link), b.(*link)
}

func expose(t *testing.T, l tl.RemoteMemory, buf mem.Buffer, access tl.Access) []byte {
	t.Helper()
	key, ok := l.Expose(nil, buf, access)
	require.True(t, ok)
	return key
}

func TestCopiesBetweenAnyShapes(t *testing.T) {
	const size, offset, n = 3 * stagingSize, 5, 2*stagingSize + 7
	shapes := map[string]func() mem.Buffer{
		"contiguous": func() mem.Buffer { return mem.Of(make([]byte, size)) },
		"strided":    func() mem.Buffer { return mem.Strided(make([]byte, 2*size), size/12, 12, 20) },
	}
	data, want := make([]byte, size), make([]byte, size)
	for i := range data {
		data[i] = byte(1 + i%251)
	}
	copy(want[offset:], data[offset:offset+n])

	for from, newSrc := range shapes {
		for to, newDst := range shapes {
			t.Run(from+" to "+to, func(t *testing.T) {
				owner, peer := oneSidedPair()
				src, read, written := newSrc(), newDst(), newDst()
				src.CopyIn(data, 0)
				require.NoError(t, peer.Read(read, expose(t, owner, src, tl.ReadAccess), offset, n))
				require.NoError(t, peer.Write(src, expose(t, owner, written, tl.WriteAccess), offset, n))
				for _, dst := range []mem.Buffer{read, written} {
					got := make([]byte, size)
					dst.CopyOut(got, 0)
					assert.True(t, bytes.Equal(want, got))
				}
			})
		}
	}
}

func TestBadTransfersAreRefused(t *testing.T) {
	owner, peer := oneSidedPair()
	exposed, local := make([]byte, 8), mem.Of(bytes.Repeat([]byte{1}, 16))
	stale := expose(t, owner, mem.Of(exposed), tl.WriteAccess)
	owner.Revoke(stale)
	key := expose(t, owner, mem.Of(exposed), tl.WriteAccess)
	owner.Revoke(stale) // must not touch the entry's new use

	assert.ErrorIs(t, peer.Write(local, stale, 0, 8), errRevoked)
	assert.ErrorIs(t, peer.Write(local, bytes.Repeat([]byte{0xff}, keySize), 0, 8), errRevoked)
	assert.ErrorContains(t, peer.Write(local, key[1:], 0, 8), "bytes long")
	assert.ErrorIs(t, peer.Read(local, key, 0, 8), errAccess)
	for _, r := range [][2]int{{0, 9}, {8, 1}, {-1, 1}, {1, -1}, {math.MaxInt, math.MaxInt}} {
		assert.ErrorContains(t, peer.Write(local, key, r[0], r[1]), "do not fit")
	}
	assert.ErrorContains(t, peer.Write(mem.Of(make([]byte, 4)), key, 0, 8), "do not fit")
	assert.Equal(t, make([]byte, 8), exposed)

	require.NoError(t, peer.Write(local, key, 7, 1))
	assert.EqualValues(t, 1, exposed[7])
}

// The race detector would report a write that overlapped the owner's own.
func TestRevocationStopsAWriter(t *testing.T) {
	for name, stop := range map[string]func(*testing.T, *link, []byte){
		"Revoke": func(_ *testing.T, l *link, key []byte) { l.Revoke(key) },
		"Close":  func(t *testing.T, l *link, _ []byte) { require.NoError(t, l.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			owner, peer := oneSidedPair()
			exposed := make([]byte, tl.MaxBody)
			key := expose(t, owner, mem.Of(exposed), tl.WriteAccess)
			src := mem.Of(bytes.Repeat([]byte{1}, len(exposed)))
			var started atomic.Bool
			result := make(chan error)
			go func() {
				var err error
				for err == nil {
					err = peer.Write(src, key, 0, src.Len())
					started.Store(true)
				}
				result <- err
			}()
			for !started.Load() {
				runtime.Gosched()
			}
			stop(t, owner, key)
			clear(exposed)
			assert.ErrorIs(t, <-result, errRevoked)
			assert.Equal(t, -1, bytes.IndexByte(exposed, 1))
		})
	}
}

func TestLoopReadsItsOwnKeysWithoutAllocating(t *testing.T) {
	loop := Loop()
	l := loop.(*link)
	got := make([]byte, 5)
	src, dst := mem.Of([]byte("hello")), mem.Of(got)
	key := make([]byte, 0, tl.MaxKey)
	var err error
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		key, _ = l.Expose(key[:0], src, tl.ReadAccess)
		err = l.Read(dst, key, 0, len(got))
		l.Revoke(key)
	}))
	require.NoError(t, err)
	assert.Equal(t, "hello", string(got))
	assert.Len(t, loop.(*link).exposures.all(), 1)
}
