package ring

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// area is on the heap, like a ring's.
var area = make([]byte, 4*minBypassed)

func TestBothWaysCopyTheBodyAndNoMore(t *testing.T) {
	source := numbered(1, 2*minBypassed).body
	for _, bypass := range []bool{false, true} {
		for extra := range 2 * cacheLine {
			clear(area)
			body := source[extra%7:][:minBypassed+extra]
			copyBy(bypass, area[cacheLine:], body)
			want := make([]byte, len(area))
			copy(want[cacheLine:], body)
			require.True(t, bytes.Equal(want, area), "bypass %v, %d bytes", bypass, len(body))
		}
	}
}

func TestCopierChangesItsWayOnlyOnClearAndRepeatedEvidence(t *testing.T) {
	var c copier
	trials := func(n int, cached, bypassed float64) (bypass bool) {
		for range n {
			if c.bypass {
				c.endTrial(bypassed, cached)
			} else {
				c.endTrial(cached, bypassed)
			}
		}
		return c.bypass
	}
	assert.False(t, trials(20, 1.4, 1), "a small gain")
	assert.Equal(t, minGap<<maxBackoff, c.countdown)
	assert.False(t, trials(winsToChange-1, 9, 1), "an interruption or two")
	assert.False(t, trials(1, 1, 1))
	assert.False(t, trials(winsToChange-1, 2, 1))
	assert.True(t, trials(1, 2, 1))
	assert.True(t, trials(20, 2, 1))
	assert.False(t, trials(winsToChange, 1.4, 1))
}

func TestStreamEndsWithAReplyOrAShorterBody(t *testing.T) {
	a, b := newPair()
	streams := func(length int) bool {
		require.True(t, a.send(numbered(0, length)))
		require.NoError(t, b.drain())
		return a.out.streaming
	}
	streams(minStreamed)
	assert.True(t, streams(minStreamed))

	require.True(t, b.send(numbered(0, 0)))
	require.NoError(t, a.drain())
	assert.False(t, streams(minStreamed))
	assert.True(t, streams(minStreamed))
	assert.False(t, streams(minStreamed-1))
}
