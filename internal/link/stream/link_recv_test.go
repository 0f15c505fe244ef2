package stream

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

func TestFragmentedAtEveryByte(t *testing.T) {
	want := frames(0, 5, smallSize, minPlacedBody, 3)
	wire := encode(want...)
	eachPolicy(t, func(t *testing.T, refuse bool) {
		r := newRig()
		r.refuse = refuse
		for b := range slices.Chunk(wire, 1) {
			require.NoError(t, r.feed(b))
		}
		requireFrames(t, want, r.got)

		for cut := range wire {
			r.got = nil
			require.NoError(t, r.feed(wire[:cut]))
			require.True(t, r.Arm())
			require.NoError(t, r.feed(wire[cut:]))
			require.True(t, bytes.Equal(wire, encode(r.got...)), "cut at %d", cut)
		}
	})
}

func TestEndOfStream(t *testing.T) {
	want := frames(5, minPlacedBody)
	wire := encode(want...)
	first := prefixSize + 5
	cuts := []struct {
		name      string
		at, whole int
		err       error
	}{
		{"at the start", 0, 0, io.EOF},
		{"in a prefix", 3, 0, io.ErrUnexpectedEOF},
		{"after a header", prefixSize, 0, io.ErrUnexpectedEOF},
		{"in a small body", first - 1, 0, io.ErrUnexpectedEOF},
		{"between frames", first, 1, io.EOF},
		{"before a large body", first + prefixSize, 1, io.ErrUnexpectedEOF},
		{"in a large body", len(wire) - 1, 1, io.ErrUnexpectedEOF},
		{"at the end", len(wire), 2, io.EOF},
	}
	eachPolicy(t, func(t *testing.T, refuse bool) {
		for _, cut := range cuts {
			r := newRig()
			r.refuse, r.oneAtATime, r.wire.readErr = refuse, true, io.EOF
			require.ErrorIs(t, r.feed(wire[:cut.at]), cut.err, cut.name)
			requireFrames(t, want[:cut.whole], r.got)
			assert.False(t, r.Arm(), cut.name)
		}
	})
}

func TestErrorInMidFrameIsKept(t *testing.T) {
	r := newRig()
	r.wire.readErr = errors.New("reset")
	assert.Equal(t, r.wire.readErr, r.feed(encode(frames(5)...)[:prefixSize]))
}

func TestClaimedLengthPastTheLimit(t *testing.T) {
	for _, claimed := range []uint32{tl.MaxBody + 1, math.MaxInt32, math.MaxUint32} {
		r := newRig()
		want := frames(5)
		err := r.feed(appendPrefix(encode(want...), tl.Header{}, int(claimed)))
		require.ErrorContains(t, err, "past the limit")
		requireFrames(t, want, r.got)
		assert.Zero(t, r.asked)
		assert.Equal(t, err, r.feed(encode(want...)), "the error is final")
	}
}

func TestWaitingFramesNeedNoRead(t *testing.T) {
	r := newRig()
	r.oneAtATime = true
	r.wire.arrived = encode(frames(1, 2, 3)...)
	for i := range 3 {
		progressed, err := r.Poll()
		require.NoError(t, err)
		assert.True(t, progressed)
		assert.Len(t, r.got, i+1)
		assert.False(t, r.Arm(), "no read has found the stream empty")
	}
	assert.Equal(t, 1, r.wire.reads)

	require.NoError(t, r.feed(nil))
	assert.Equal(t, 2, r.wire.reads)
	assert.True(t, r.Arm())
}

func TestLargeFramesBypassTheBuffer(t *testing.T) {
	r := newRig()
	want := frames(slices.Repeat([]int{tl.MaxBody, minPlacedBody}, 5)...)
	require.NoError(t, r.feed(encode(want...)))
	requireFrames(t, want, r.got)
	assert.Equal(t, len(want), r.placed)
	assert.Equal(t, 1+len(want)+1, r.wire.reads, "one a frame, the first header, and the one that finds nothing")
	assert.Nil(t, r.in.block)
}

func TestRefusedPlaceIsNotAskedAgain(t *testing.T) {
	r := newRig()
	r.refuse = true
	want := frames(tl.MaxBody, tl.MaxBody)
	for b := range slices.Chunk(encode(want...), 10_000) {
		require.NoError(t, r.feed(b))
	}
	requireFrames(t, want, r.got)
	assert.Equal(t, 2, r.asked)
}

func TestWithdrawnPlace(t *testing.T) {
	sent := frames(tl.MaxBody, 5)
	wire := encode(sent...)
	withdraw := func() *rig {
		r := newRig()
		require.NoError(t, r.feed(wire[:1000]))
		r.refuse = true
		return r
	}

	r := withdraw()
	require.NoError(t, r.feed(wire[1000:]))
	requireFrames(t, sent[1:], r.got)

	r = withdraw()
	r.wire.readErr = io.EOF
	assert.ErrorIs(t, r.feed(wire[1000:2000]), io.ErrUnexpectedEOF)
}
