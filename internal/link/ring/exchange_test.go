package ring

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tagwire/tagwire/tl"
)

const testBuffers = 4

func newShuttlingPair() (a, b *side) {
	a, b = newPairOf(4 * ExchangeSize)
	a.out.ring.bulk, b.out.ring.bulk = make([]byte, 4*ExchangeSize), make([]byte, 4*ExchangeSize) // as if mapped
	memory := make([]byte, testBuffers*ExchangeSize)
	a.Share(memory, true)
	b.Share(memory, false)
	return a, b
}

// The model is a queue each way. An exchange buffer that was used again too soon would spoil a body.
func TestExchangeBuffersKeepEveryBodyWhole(t *testing.T) {
	lengths := rapid.SampledFrom([]int{1, MaxShort + 1, minExchanged - 1, minExchanged, minExchanged + 1, ExchangeSize})
	source := numbered(0, 2*ExchangeSize).body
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
	f := numbered(1, minExchanged)
	for range 3 * testBuffers {
		require.True(t, a.send(f) && b.send(f))
		require.NoError(t, a.drain())
		require.NoError(t, b.drain())
	}
	assert.Zero(t, a.out.head.bulk+b.out.head.bulk)

	for range testBuffers/2 + 3 {
		require.True(t, a.send(f))
		require.NoError(t, b.drain())
	}
	assert.EqualValues(t, 3*minExchanged, a.out.head.bulk)
}

func TestPollStopsAfterMaxCopyInExchangeBuffers(t *testing.T) {
	a, b := newShuttlingPair()
	require.Equal(t, testBuffers/2+4, a.fill(ExchangeSize))
	_, err := b.Poll()
	require.NoError(t, err)
	assert.Len(t, b.got, tl.MaxCopy/ExchangeSize)
}

func TestDamagedExchangeBuffer(t *testing.T) {
	for name, number := range map[string]uint8{
		"sent twice":    testBuffers / 2,
		"never sent":    testBuffers,
		"past the last": testBuffers + 1,
		"far past":      255,
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newShuttlingPair()
			good := numbered(0, minExchanged)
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
