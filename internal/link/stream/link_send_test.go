package stream

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

func TestWireFormat(t *testing.T) {
	r := newRig()
	require.True(t, r.Send(tl.Header{W0: 1, W1: 0x0302, W2: 4 << 56}, []byte("hi")))
	assert.Equal(t, []byte{
		2, 0, 0, 0,
		1, 0, 0, 0, 0, 0, 0, 0,
		2, 3, 0, 0, 0, 0, 0, 0,
		0, 0, 0, 0, 0, 0, 0, 4,
		'h', 'i',
	}, r.wire.written)
}

func TestBurstIsGathered(t *testing.T) {
	r := newRig()
	fs := frames(1, 2, 3, 4)
	for _, f := range fs[:3] {
		require.True(t, r.send(f))
	}
	assert.Equal(t, encode(fs[0]), r.wire.written)

	assert.True(t, r.Flush())
	assert.True(t, r.Flush())
	assert.Equal(t, encode(fs[:3]...), r.wire.written)
	assert.Equal(t, 2, r.wire.writes)

	require.NoError(t, r.feed(nil))
	require.True(t, r.send(fs[3]))
	assert.Equal(t, encode(fs...), r.wire.written, "a Poll ends the burst")
}

func TestFirstFrameIsGatheredOnlyAfterALongBurst(t *testing.T) {
	r, f := newRig(), frames(8)[0]
	writes := func(burst int) int {
		before := r.wire.writes
		for range burst {
			require.True(t, r.send(f))
		}
		require.True(t, r.Flush())
		require.NoError(t, r.feed(nil))
		return r.wire.writes - before
	}
	assert.Equal(t, 2, writes(longBurst))
	assert.Equal(t, 1, writes(longBurst))
	assert.Equal(t, 1, writes(longBurst-1))
	assert.Equal(t, 2, writes(2))
}

func TestGatheringIsBounded(t *testing.T) {
	r := newRig()
	f := frames(1000)[0]
	for range 200 {
		require.True(t, r.send(f))
		require.Less(t, r.out.len(), gatherSize)
	}
	assert.Equal(t, 1+200*len(encode(f))/gatherSize, r.wire.writes)
}

// TestLargeFrameAtEveryCut has the stream take each possible part of one write,
// which holds a gathered frame and a large one.
func TestLargeFrameAtEveryCut(t *testing.T) {
	fs := frames(1, 2, maxGatheredBody+1)
	gathered, all := len(encode(fs[1])), len(encode(fs[1:]...))
	r := newRig()
	for room := range all + 1 {
		require.NoError(t, r.feed(nil))
		r.wire = fakeConn{room: len(encode(fs[0])) + room}
		require.True(t, r.send(fs[0]) && r.send(fs[1]))

		accepted := r.send(fs[2])
		require.Equal(t, room > gathered, accepted, "room for %d", room)
		require.Equal(t, 2, r.wire.writes)

		r.wire.room = math.MaxInt
		if !accepted {
			require.True(t, r.send(fs[2]))
		} else if room < all {
			require.False(t, r.send(fs[0]), "a frame was accepted before Flush reported true")
		}
		require.True(t, r.Flush())
		require.True(t, bytes.Equal(encode(fs...), r.wire.written), "room for %d", room)
	}
}

func TestArmReportsRoomOnce(t *testing.T) {
	r := newRig()
	r.wire.room = 0
	require.False(t, r.send(frames(tl.MaxBody)[0]))
	require.NoError(t, r.feed(nil))
	assert.True(t, r.Arm())

	r.wire.room = 1
	require.NoError(t, r.feed(nil))
	assert.False(t, r.Arm())
	require.NoError(t, r.feed(nil))
	assert.True(t, r.Arm(), "a worker that gave the frame up must get to sleep")
}

func TestWriteError(t *testing.T) {
	for _, f := range frames(1, tl.MaxBody) {
		r := newRig()
		r.wire.writeErr = errors.New("reset")
		r.wire.readErr = r.wire.writeErr
		assert.False(t, r.send(f))
		assert.False(t, r.Flush())
		assert.False(t, r.send(f))
		assert.Equal(t, 1, r.wire.writes)

		want := frames(1, 2)
		assert.Equal(t, r.wire.writeErr, r.feed(encode(want...)))
		requireFrames(t, want, r.got)
	}
}
