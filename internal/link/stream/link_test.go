package stream

import (
	"flag"
	"net"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/tl"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, so it can still choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// TestAnyPace joins two links by a stream that stops and starts at random.
func TestAnyPace(t *testing.T) {
	size := rapid.OneOf(rapid.IntRange(0, 100), rapid.IntRange(0, 2*minPlacedBody), rapid.IntRange(0, tl.MaxBody), rapid.Just(tl.MaxBody))
	rapid.Check(t, func(t *rapid.T) {
		from, to := newRig(), newRig()
		from.wire.room = 0
		to.refuse = rapid.Bool().Draw(t, "refuse")
		to.oneAtATime = rapid.Bool().Draw(t, "oneAtATime")
		var want []frame
		carry := func() {
			require.NoError(t, to.feed(from.wire.written))
			from.wire.written = nil
		}
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				f := frames(size.Draw(t, "size"))[0]
				f.header.W0 = uint64(len(want))
				if from.send(f) {
					want = append(want, f)
				}
			},
			"room":  func(t *rapid.T) { from.wire.room += size.Draw(t, "room") },
			"flush": func(*rapid.T) { from.Flush() },
			"poll":  func(t *rapid.T) { require.NoError(t, from.feed(nil)) },
			"arm":   func(*rapid.T) { from.Arm(); to.Arm() },
			"carry": func(*rapid.T) { carry() },
		})
		from.wire.room = blockSize
		require.True(t, from.Flush())
		carry()
		requireFrames(t, want, to.got)
	})
}

func TestIdleLinkHoldsNoBlock(t *testing.T) {
	r := newRig()
	fs := frames(maxGatheredBody, maxGatheredBody)
	require.True(t, r.send(fs[0]) && r.Flush())
	require.NoError(t, r.feed(encode(fs...)))
	assert.Empty(t, r.pool.free)

	require.True(t, r.Arm())
	assert.Len(t, r.pool.free, 2)
	require.NoError(t, r.feed(encode(frames(8)...)))
	assert.Len(t, r.pool.free, 2, "a small frame needs none")
	assert.Less(t, int(reflect.TypeFor[Link]().Size()), 4<<10)
}

func TestPoolIsBounded(t *testing.T) {
	var pool Pool
	b := new(block)
	for range maxFreeBlocks + 1 {
		pool.put(b)
	}
	assert.Len(t, pool.free, maxFreeBlocks)
	assert.Same(t, b, pool.get())
}

func TestClosedLink(t *testing.T) {
	r := newRig()
	f := frames(maxGatheredBody)[0]
	require.True(t, r.send(f))
	require.NoError(t, r.Close())
	require.NoError(t, r.Close())
	assert.Len(t, r.pool.free, 1)

	assert.False(t, r.send(f))
	assert.ErrorIs(t, r.feed(nil), net.ErrClosed)
	assert.Equal(t, fakeConn{room: r.wire.room, written: encode(f), writes: 1}, r.wire, "the stream was used after Close")
}

type sink struct {
	recorder
	frames int
	memory [tl.MaxBody]byte
}

func (s *sink) Deliver(tl.Header, []byte) bool  { s.frames++; return true }
func (s *sink) Place(_ tl.Header, n int) []byte { return s.memory[:n] }
func (s *sink) Placed(tl.Header, int)           { s.frames++ }

func TestNoAllocation(t *testing.T) {
	r, s := newRig(), new(sink)
	r.in.receiver = s
	fs := frames(0, 8, maxGatheredBody, tl.MaxBody)
	const runs = 20
	ok := true
	allocations := testing.AllocsPerRun(runs, func() {
		r.wire.written, r.wire.room = r.wire.written[:0], tl.MaxBody
		for _, f := range fs {
			ok = r.send(f) && ok
		}
		r.wire.room = tl.MaxBody
		ok = r.Flush() && r.feed(r.wire.written) == nil && r.Arm() && ok
	})
	assert.True(t, ok)
	assert.Equal(t, (1+runs)*len(fs), s.frames)
	assert.Zero(t, allocations)
}
