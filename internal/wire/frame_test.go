package wire

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

func TestAnnouncementLimits(t *testing.T) {
	widest := Announcement{Transfer: 1<<56 - 1, Tag: 1, Scope: MaxScope, Immediate: 2, Size: math.MaxInt, Key: []byte{3}}
	h, body := widest.Frame(nil)
	var got Announcement
	require.NoError(t, got.Parse(h, body))
	assert.Equal(t, widest, got)

	require.ErrorContains(t, got.Parse(h, body[:15]), "too short")
	body[15] = 1
	require.ErrorContains(t, got.Parse(h, body), "is out of range")
	body[7], body[15] = 0x80, 0
	require.ErrorContains(t, got.Parse(h, body), "too great")
}

func TestCost(t *testing.T) {
	for size, cost := range map[int]int{0: 528, 16: 528, 17: 544, 1024: 1536, 1025: 2560, tl.MaxCopy: 262656} {
		assert.Equal(t, cost, Cost(size), "%d bytes", size)
	}
}
