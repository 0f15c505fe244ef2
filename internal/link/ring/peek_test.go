package ring

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pass sends one body from a to b, and returns where b found it.
func pass(t *testing.T, a, b *side, length int) []byte {
	t.Helper()
	require.True(t, a.send(numbered(0, length)))
	defer b.GiveBack()
	if h, body := b.PeekShort(); h != nil {
		b.DropShort()
		return body
	}
	h, body := b.PeekLong()
	require.NotNil(t, h)
	b.DropLong()
	return body
}

func TestExpectedIsWhereALikeBodyArrives(t *testing.T) {
	for _, length := range []int{MaxShort + 1, 3 * cacheLine, maxExpected} {
		a, b := newPair()
		pass(t, a, b, length)
		for range 3 * testBulk / length { // round the bulk area's end
			expected := b.Expected()
			require.Len(t, expected, length)
			require.Same(t, &expected[0], &pass(t, a, b, length)[0])
		}
	}
}

func TestNothingIsExpectedAfterOtherFrames(t *testing.T) {
	a, b := newPair()
	assert.Nil(t, b.Expected(), "before any frame")
	for _, length := range []int{0, MaxShort, maxExpected + 1} {
		pass(t, a, b, maxExpected)
		pass(t, a, b, length)
		assert.Nil(t, b.Expected(), "after %d bytes", length)
	}
	pass(t, a, b, maxExpected)
	require.True(t, a.send(numbered(0, maxExpected)))
	require.NoError(t, b.drain())
	assert.Nil(t, b.Expected(), "after a frame that was polled for")
}
