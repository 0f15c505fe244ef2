package ring

import (
	"io"
	"net"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/tl"
)

func TestLayoutKeepsWritersOnTheirOwnLines(t *testing.T) {
	a, _ := newPair()
	s := a.out.shared
	assert.EqualValues(t, cacheLine, unsafe.Sizeof(slot{}))
	for i, word := range []unsafe.Pointer{
		unsafe.Pointer(&s.consumed), unsafe.Pointer(&s.wantsFrame), unsafe.Pointer(&s.wantsRoom), unsafe.Pointer(&s.slots),
	} {
		assert.Zero(t, uintptr(word)%linePair, "field %d", i)
	}
}

// The model is a queue. The ring starts a little short of both counters' wrap.
func TestPortIsAQueue(t *testing.T) {
	lengths := rapid.OneOf(rapid.IntRange(0, MaxShort), rapid.IntRange(MaxShort, 2*cacheLine), rapid.IntRange(0, testMaxBody))
	rapid.Check(t, func(t *rapid.T) {
		a, b := newPair()
		skipTo(a, b, position{
			slots: -rapid.Uint32Range(0, 2*slotCount).Draw(t, "slots"),
			bulk:  -rapid.Uint32Range(0, 2*testBulk/cacheLine).Draw(t, "lines") * cacheLine,
		})
		var queue []frame
		sent := 0
		poll := func(t *rapid.T, wanted int) {
			delivered := 0
			b.deliver = func(h tl.Header, body []byte) bool {
				require.Less(t, delivered, min(wanted, len(queue)))
				require.Equal(t, queue[delivered], frame{h, body})
				delivered++
				return delivered < wanted
			}
			progressed, err := b.Poll()
			require.NoError(t, err)
			require.Equal(t, len(queue) > 0, progressed)
			require.Equal(t, progressed, delivered > 0)
			queue = queue[delivered:]
		}
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				length := lengths.Draw(t, "length")
				for range rapid.IntRange(1, slotCount).Draw(t, "burst") {
					f := numbered(sent, length)
					if !a.send(f) {
						require.NotEmpty(t, queue, "an empty ring refused a frame")
						return
					}
					queue = append(queue, f)
					sent++
				}
			},
			"peek": func(t *rapid.T) {
				for range rapid.IntRange(1, 2*slotCount).Draw(t, "wanted") {
					h, body := peek(&b.Port)
					if require.Equal(t, len(queue) > 0, h != nil); h == nil {
						return
					}
					require.Equal(t, queue[0], frame{*h, body})
					if len(body) <= MaxShort {
						b.DropShort()
					} else {
						b.DropLong()
					}
					b.GiveBack()
					queue = queue[1:]
				}
				peek(&b.Port) // without a drop, which must leave the frame
			},
			"poll": func(t *rapid.T) { poll(t, rapid.IntRange(1, slotCount).Draw(t, "wanted")) },
		})
		for len(queue) > 0 {
			poll(t, slotCount)
		}
		poll(t, slotCount)
	})
}

func peek(p *Port) (*tl.Header, []byte) {
	if h, body := p.PeekShort(); h != nil {
		return h, body
	}
	return p.PeekLong()
}

func TestCapacityIsTheSameAcrossTheWrap(t *testing.T) {
	for length, capacity := range map[int]int{0: slotCount, MaxShort: slotCount, MaxShort + 1: testBulk / cacheLine, testMaxBody: 4} {
		a, b := newPair()
		skipTo(a, b, position{slots: 1<<32 - 6, bulk: 1<<32 - testBulk - testMaxBody})
		for range 3 {
			b.got = nil
			require.Equal(t, capacity, a.fill(length), "bodies of %d bytes", length)
			require.NoError(t, b.drain())
			require.Len(t, b.got, capacity)
			for i, f := range b.got {
				require.Equal(t, numbered(i, length), f)
			}
		}
		assert.Less(t, b.in.tail.slots, uint32(1<<31), "the counter did not wrap")
	}
}

func TestPollIsBoundedAgainstAnEndlessStream(t *testing.T) {
	for length, bound := range map[int]int{8: maxBatch, testMaxBody: testBulk / testMaxBody} {
		a, b := newPair()
		delivered := 0
		b.deliver = func(tl.Header, []byte) bool {
			delivered++
			return a.send(numbered(delivered, length)) && delivered < 1000
		}
		require.True(t, a.send(numbered(0, length)))
		_, err := b.Poll()
		require.NoError(t, err)
		assert.Equal(t, bound, delivered)
	}
}

func TestBulkSpaceIsFreedFrameByFrame(t *testing.T) {
	a, b := newPair()
	a.fill(testMaxBody)
	var room []bool
	b.deliver = func(tl.Header, []byte) bool {
		room = append(room, a.send(numbered(0, testMaxBody)))
		return len(room) < 2
	}
	_, err := b.Poll()
	require.NoError(t, err)
	assert.Equal(t, []bool{false, true}, room)
}

func TestHeapBulkIsMadeOnFirstUse(t *testing.T) {
	a, _ := newPair()
	require.True(t, a.send(numbered(0, MaxShort)))
	assert.Nil(t, a.out.ring.bulk)
	require.True(t, a.send(numbered(1, MaxShort+1)))
	assert.Len(t, a.out.ring.bulk, testBulk)
}

func TestEndComesAfterTheFrames(t *testing.T) {
	a, b := newPair()
	sent := a.fill(8)
	b.HangUp()
	require.ErrorIs(t, b.drain(), io.EOF)
	assert.Len(t, b.got, sent)
	assert.ErrorIs(t, b.drain(), io.EOF)
	assert.False(t, b.Arm())
	assert.False(t, b.send(numbered(0, 8)))
}

func TestDetachedPortLeavesMemoryAlone(t *testing.T) {
	a, _ := newPair()
	require.True(t, a.Arm())
	a.Detach()
	a.in.shared, a.out.shared = nil, nil // any use now panics
	assert.False(t, a.send(numbered(0, 8)))
	assert.False(t, a.Arm())
	assert.ErrorIs(t, a.drain(), net.ErrClosed)
}

func TestOverlongBodyEndsThePort(t *testing.T) {
	a, _ := newPair()
	assert.False(t, a.send(numbered(0, testMaxBody+1)))
	assert.ErrorContains(t, a.drain(), "a body of 1025 bytes")
}

func TestSendAndPollDoNotAllocate(t *testing.T) {
	a, b := newPair()
	delivered := 0
	b.deliver = func(tl.Header, []byte) bool { delivered++; return true }
	short, long := numbered(0, 8), numbered(1, testMaxBody)
	assert.Zero(t, testing.AllocsPerRun(999, func() {
		b.Arm()
		a.send(short)
		a.send(long)
		_ = b.drain() // a failure shows in the count
	}))
	assert.Equal(t, 2000, delivered)
}
