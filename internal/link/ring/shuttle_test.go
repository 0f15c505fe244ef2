package ring

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/tl"
)

const testShuttles = 4

func newShuttlingPair() (a, b *side) {
	a, b = newPairOf(4 * ShuttleSize)
	a.out.ring.bulk, b.out.ring.bulk = make([]byte, 4*ShuttleSize), make([]byte, 4*ShuttleSize) // as if mapped
	memory := make([]byte, testShuttles*ShuttleSize)
	a.Share(memory, true)
	b.Share(memory, false)
	return a, b
}

// The model is a queue each way. A shuttle that was used again too soon would spoil a body.
func TestShuttlesKeepEveryBodyWhole(t *testing.T) {
	lengths := rapid.SampledFrom([]int{1, MaxShort + 1, minShuttled - 1, minShuttled, minShuttled + 1, ShuttleSize})
	source := numbered(0, 2*ShuttleSize).body
	rapid.Check(t, func(t *rapid.T) {
		a, b := newShuttlingPair()
		queues, sent := map[*side][]frame{}, 0
		expect := func(s *side, h tl.Header, body []byte) {
			require.NotEmpty(t, queues[s])
			require.Equal(t, queues[s][0].header, h)
			require.True(t, bytes.Equal(queues[s][0].body, body), "the body of frame %d", h.W0)
		}
		pick := func(t *rapid.T) (s, other *side) {
			if rapid.Bool().Draw(t, "first") {
				return a, b
			}
			return b, a
		}
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				from, to := pick(t)
				sent++
				if f := (frame{tl.Header{W0: uint64(sent)}, source[sent:][:lengths.Draw(t, "length")]}); from.send(f) {
					queues[to] = append(queues[to], f)
				}
			},
			"peek": func(t *rapid.T) {
				s, _ := pick(t)
				if h, body := s.PeekLong(); h != nil {
					if expect(s, *h, body); rapid.Bool().Draw(t, "drop") {
						s.DropLong()
						queues[s] = queues[s][1:]
					}
				}
			},
			"poll": func(t *rapid.T) {
				s, _ := pick(t)
				s.deliver = func(h tl.Header, body []byte) bool {
					expect(s, h, body)
					queues[s] = queues[s][1:]
					return true
				}
				require.NoError(t, s.drain())
				require.Empty(t, queues[s])
			},
		})
	})
}

func TestOnlyTrafficOneWayUsesTheBulkArea(t *testing.T) {
	a, b := newShuttlingPair()
	f := numbered(1, minShuttled)
	for range 3 * testShuttles {
		require.True(t, a.send(f) && b.send(f))
		require.NoError(t, a.drain())
		require.NoError(t, b.drain())
	}
	assert.Zero(t, a.out.head.bulk+b.out.head.bulk)

	for range testShuttles/2 + 3 {
		require.True(t, a.send(f))
		require.NoError(t, b.drain())
	}
	assert.EqualValues(t, 3*minShuttled, a.out.head.bulk)
}

func TestPollStopsAfterMaxCopyInShuttles(t *testing.T) {
	a, b := newShuttlingPair()
	require.Equal(t, testShuttles/2+4, a.fill(ShuttleSize))
	_, err := b.Poll()
	require.NoError(t, err)
	assert.Len(t, b.got, tl.MaxCopy/ShuttleSize)
}

func TestDamagedShuttle(t *testing.T) {
	for name, number := range map[string]uint8{
		"sent twice":    testShuttles / 2,
		"never sent":    testShuttles,
		"past the last": testShuttles + 1,
		"far past":      255,
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newShuttlingPair()
			good := numbered(0, minShuttled)
			require.True(t, a.send(good))
			require.NoError(t, b.drain())
			require.True(t, a.send(good))
			b.in.shared.slots[1].body[0] = number

			h, _ := b.PeekLong()
			assert.Nil(t, h)
			require.ErrorIs(t, b.drain(), ErrDamaged)
			assert.Len(t, b.got, 1)
		})
	}
}
